// A request for the logits after some of a sequence's tokens, as the scheduler sees it.
#pragma once

#include <exception>

#include "generation/page_cache.hpp"

namespace ingot::generation {

/// What a request is told at the end of each step that it was in.
struct StepReport {
  double seconds = 0;
  /// Why the request has failed, or null.
  std::exception_ptr error;
};

/// The engine's lock guards every request.
class Request {
 public:
  explicit Request(std::vector<Token> tokens, std::int64_t first_wanted)
      : tokens(std::move(tokens)), next_wanted(first_wanted) {}
  virtual ~Request() = default;

  /// Returns whether the caller has no need to wait for a step.
  virtual bool is_ready() const = 0;
  /// Tells the request that it will be in no further step.
  virtual void cancel() {}

  /// Sets `draft` to at most `most` tokens. `least_chance` is the probability at which one pays for its row.
  virtual void propose(std::int64_t /*most*/, double /*least_chance*/) {}
  /// Takes the logits after the token at `next_wanted`, and may overwrite them. It may append a token.
  /// Returns whether the request wants more.
  virtual bool consume(std::span<float> logits) = 0;
  /// Ends a step that the request was in, after its logits were consumed.
  virtual void end_step(const StepReport& report) = 0;
  /// Whether another request may continue this one, which therefore keeps its pages when it is complete.
  virtual bool may_be_continued() const { return false; }

  std::int64_t uncomputed() const { return std::ssize(tokens) - table.length; }

  std::vector<Token> tokens;
  /// The position of the first token whose logits are wanted and have not been consumed.
  std::int64_t next_wanted;
  /// Guesses of the tokens that follow `tokens`, which this step checks.
  std::vector<Token> draft;
  /// The table is empty while the request waits to be admitted, and after it is preempted.
  PageTable table;
  /// The number of tokens that were in the cache when the request was first admitted, or -1 before that.
  std::int64_t reused_tokens = -1;
};

}  // namespace ingot::generation
