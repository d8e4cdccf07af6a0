#include "api/language/configuration.hpp"

#include <array>

#include "backend/cpu/target.hpp"
#include "frontend/checkpoint/available_memory.hpp"
#include "ir/ops/blocks/block_format.hpp"
#include "runtime/system/cpu_features.hpp"
#include "runtime/system/thread_count.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot::api {
namespace {

struct NamedPrecision {
  std::string_view name;
  /// The format to which float weights are quantized, and the bits of its values, if they are.
  std::string_view format;
  std::int64_t bits;
  bool rounds_activations;
};
constexpr std::array<NamedPrecision, 5> named_precisions{{
    {"f32", "", 0, false},
    {"w8", "q8_0", 8, false},
    {"w4", "q4_0", 4, false},
    {"w8a8", "q8_0", 8, true},
    {"w4a8", "q4_0", 4, true},
}};

struct NamedCacheFormat {
  std::string_view name;
  passes::CacheFormat format;
};
constexpr std::array<NamedCacheFormat, 3> named_cache_formats{{
    {"f32", passes::CacheFormat::f32},
    {"f16", passes::CacheFormat::f16},
    {"i8", passes::CacheFormat::i8},
}};

/// A longer chunk reads the weights less often, but needs more memory and delays the requests that decode.
constexpr std::int64_t step_tokens = 512;
constexpr std::int64_t step_logit_bytes = std::int64_t{64} << 20;
/// The number of tokens of finished sequences that are worth their memory, as prefixes of later ones.
constexpr std::int64_t retained_tokens = 4096;
/// Positions and pages are 32-bit integers.
constexpr std::int64_t most_tokens = std::int64_t{1} << 30;

const auto& row_named(const auto& table, std::string_view name, std::string_view option) {
  const auto names = mapped(table, [](const auto& row) { return std::string(row.name); });
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    fail("a language model has no {} {}; it has {}", option, quote(name), join(names));
  return table[found - names.begin()];
}

/// Returns the commonest format among the quantized tensors, or null if there are none.
const ops::BlockFormat* stored_quantization(const checkpoint::Checkpoint& source) {
  std::map<const ops::BlockFormat*, std::int64_t> counts;
  const ops::BlockFormat* commonest = nullptr;
  for (const auto& [name, tensor] : source.tensors) {
    if (!tensor.is_float() && ++counts[tensor.format] > counts[commonest]) commonest = tensor.format;
  }
  return commonest;
}

/// Returns the capacity of a cache whose size the user left open: room for a batch of long sequences, within
/// three quarters of the memory that the weights leave. It is never less than `least`.
std::int64_t default_cache_tokens(std::int64_t context, std::int64_t least, std::int64_t weight_bytes,
                                  std::int64_t token_bytes) {
  std::int64_t tokens = std::clamp<std::int64_t>(8 * context, 32768, most_tokens);
  if (const auto available = checkpoint::available_memory())
    tokens = std::min(tokens, (*available - weight_bytes) / 4 * 3 / token_bytes);
  return std::max(tokens, least);
}

}  // namespace

void check_language_options(const LanguageOptions& options) {
  runtime::choose_thread_count(options.threads);
  for (const auto& [name, tokens] :
       {std::pair("context", options.context), {"cache_tokens", options.cache_tokens}}) {
    if (tokens && (*tokens < 1 || *tokens > most_tokens))
      fail("the option {} must be from 1 to {}, not {}", name, most_tokens, *tokens);
  }
  if (options.context && options.cache_tokens && *options.cache_tokens < *options.context)
    fail("a cache of {} tokens cannot hold the context of {}", *options.cache_tokens, *options.context);

  if (!cpu::is_target_name(options.target))
    fail("language models run on CPUs, and do not support the target {} yet", quote(options.target));
  const cpu::Target target = cpu::target_named(options.target);
  if (!runtime::can_run({std::string(to_string(target.architecture)), target.features}, runtime::host_cpu()))
    fail("this machine cannot run the target {}, and a language model runs where it is opened",
         quote(options.target));
}

LanguagePrecision choose_precision(const checkpoint::Checkpoint& source, const LanguageOptions& options) {
  const ops::BlockFormat* stored = stored_quantization(source);
  LanguagePrecision chosen{.quantize_to = nullptr, .rounds_activations = stored != nullptr};
  if (options.precision) {
    const NamedPrecision& named = row_named(named_precisions, *options.precision, "precision");
    chosen.rounds_activations = named.rounds_activations;
    if (named.bits != 0 && stored == nullptr) chosen.quantize_to = ops::block_format_named(named.format);
    if (named.bits != 0 && stored != nullptr && stored->values.bits() != named.bits) {
      fail(
          "the precision {} needs {}-bit weights or floats, and these are stored as {}; leave the "
          "precision out to use them as they are, or choose f32 for float activations",
          named.name, named.bits, stored->name);
    }
  }
  const std::string cache = options.cache_dtype.value_or(chosen.rounds_activations ? "f16" : "f32");
  chosen.cache = row_named(named_cache_formats, cache, "cache_dtype").format;
  return chosen;
}

generation::Limits choose_limits(const decoder::Imported& model, const passes::PagedCache& cache,
                                 const LanguageOptions& options) {
  const std::int64_t context = options.context.value_or(std::min(model.context, most_tokens));
  const auto pages_for = [&](std::int64_t tokens) {
    return (tokens + cache.page_tokens - 1) / cache.page_tokens;
  };
  std::int64_t page_bytes = 0;
  for (const TensorType& page : cache.pages) page_bytes += page.bytes().value();

  const std::int64_t weight_bytes = checkpoint::loaded_bytes(model.weights);
  checkpoint::expect_memory_for("the model", weight_bytes);
  const std::int64_t least = options.context.value_or(std::min(context, step_tokens));
  const std::int64_t token_bytes = std::max<std::int64_t>(page_bytes / cache.page_tokens, 1);
  const std::int64_t capacity =
      options.cache_tokens.value_or(default_cache_tokens(context, least, weight_bytes, token_bytes));
  checkpoint::expect_memory_for(fmt::format("the model with a cache of {} tokens", capacity),
                                weight_bytes + pages_for(capacity) * page_bytes);

  const std::int64_t row_bytes = model.vocabulary * size_of(DType::f32);
  return {.vocabulary = model.vocabulary,
          .context = std::min(context, capacity),
          .page_tokens = cache.page_tokens,
          .pages = pages_for(capacity),
          .retained_pages = pages_for(retained_tokens),
          .step_tokens = step_tokens,
          .step_logits = std::clamp<std::int64_t>(step_logit_bytes / row_bytes, 16, step_tokens)};
}

}  // namespace ingot::api
