#include "api/language/opening.hpp"

#include <future>

#include "api/internals.hpp"
#include "api/language/compiled_decoder.hpp"
#include "api/language/configuration.hpp"
#include "support/stopping.hpp"
#include "transform/quantize/activation_rounding.hpp"

namespace ingot::api {
namespace {

void report(const LanguageOptions& options, std::string_view step, std::int64_t done, std::int64_t total) {
  if (options.progress) options.progress(step, done, total);
}

/// Loads weights on other threads, so that the disk is busy while the code is compiled. Destroying it stops
/// the load.
class BackgroundLoad {
 public:
  BackgroundLoad(std::span<const checkpoint::Weight> weights, std::optional<std::int64_t> threads)
      : tensors_(std::async(std::launch::async, [this, weights, threads] {
          const StopScope scope(stop_);
          return checkpoint::load_weights(weights, threads, [this](std::int64_t done, std::int64_t total) {
            total_bytes_ = total;
            done_bytes_ = done;
          });
        })) {}
  ~BackgroundLoad() { stop_.raise(); }

  /// Waits for the weights, and reports progress on this thread.
  std::vector<Tensor> finish(const LanguageOptions& options) {
    while (tensors_.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
      check_stop();
      const std::int64_t done = done_bytes_;
      if (done > 0) report(options, "loading", done, total_bytes_);
    }
    std::vector<Tensor> tensors = tensors_.get();
    report(options, "loading", total_bytes_, total_bytes_);
    return tensors;
  }

 private:
  StopFlag stop_;
  std::atomic<std::int64_t> done_bytes_ = 0;
  std::atomic<std::int64_t> total_bytes_ = 0;
  /// This is destroyed first, which joins its thread.
  std::future<std::vector<Tensor>> tensors_;
};

}  // namespace

std::shared_ptr<generation::Engine> open_language_model(const std::filesystem::path& source,
                                                        const LanguageOptions& options) {
  check_language_options(options);
  report(options, "reading", 0, 0);
  checkpoint::Checkpoint stored = checkpoint::open(source);
  const LanguagePrecision precision = choose_precision(stored, options);
  decoder::Imported model = decoder::import_decoder(stored, {.quantize_to = precision.quantize_to,
                                                             .architecture = options.architecture,
                                                             .context = options.context});
  if (precision.rounds_activations) passes::round_activations(model.function);
  const passes::PagedCache cache = passes::page_attention(model.function, precision.cache);
  const generation::Limits limits = choose_limits(model, cache, options);

  BackgroundLoad load(model.weights, options.threads);
  const Options compiling{.target = options.target,
                          .threads = options.threads,
                          .progress = options.progress,
                          .cache = options.cache};
  auto code = runtime::load(compile_image(finish(model.function), compiling), options.threads);
  return std::make_shared<generation::Engine>(
      std::make_unique<CompiledDecoder>(std::move(code), load.finish(options), cache, limits.pages), limits,
      generation::TokenTexts{std::move(stored.vocabulary.pieces), std::move(stored.vocabulary.end_tokens)});
}

}  // namespace ingot::api
