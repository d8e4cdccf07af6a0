// Lets any number of threads share one decoder. The engine has no thread of its own: a caller that needs
// output runs a step for all requests, unless another caller is doing so already (flat combining). So the
// requests of several threads are batched, and so are several that one thread reads in turn.
//
// One lock guards the scheduler and all requests. It is released while the decoder runs, so queueing a
// request, reading buffered output and cancelling never wait for the model.
#pragma once

#include "generation/completion.hpp"
#include "generation/monitor.hpp"
#include "generation/scheduler.hpp"
#include "generation/scoring.hpp"

namespace ingot::generation {

class Engine {
 public:
  Engine(std::unique_ptr<Decoder> decoder, const Limits& limits, TokenTexts texts);

  const Limits& limits() const { return limits_; }
  const TokenTexts& texts() const { return texts_; }

  /// Checks and queues a request. The caller must cancel it if it does not read it to the end.
  std::shared_ptr<Completion> generate(std::span<const Token> prompt, const GenerationOptions& options);
  /// Returns a request's next piece, or nothing after the last.
  std::optional<Piece> next(Completion& completion);
  Finish finish(const Completion& completion);
  GenerationStatistics statistics(const Completion& completion);

  /// Appends `tokens` to a sequence, and returns the logits after each of the last `rows`. The sequence is
  /// represented by its latest request, or by null while it is empty, and the caller must cancel its last
  /// one. If this throws, the sequence is unchanged.
  std::unique_ptr<float[]> feed(std::shared_ptr<Scoring>& sequence, std::span<const Token> tokens,
                                std::int64_t rows);
  std::int64_t length(const std::shared_ptr<Scoring>& sequence);

  /// Ends a request, and releases its pages.
  void cancel(Request& request);

 private:
  void check_tokens(std::span<const Token> tokens, std::string_view what) const;
  std::vector<Token> extended(const Scoring* sequence, std::span<const Token> tokens) const;
  void wait_until_ready(const Request& request, std::unique_lock<std::mutex>& lock);
  void run_step(std::unique_lock<std::mutex>& lock);

  std::unique_ptr<Decoder> decoder_;
  Limits limits_;
  TokenTexts texts_;
  Scheduler scheduler_;
  Monitor monitor_;
};

}  // namespace ingot::generation
