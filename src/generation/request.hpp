// A request for the logits after some of a sequence's tokens, as the scheduler sees it.
#pragma once

#include <atomic>
#include <exception>
#include <memory>

#include "generation/page_cache.hpp"

namespace ingot::generation {

/// What a request is told at the end of each step that it was in.
struct StepReport {
  double seconds = 0;
  /// Why the request has failed, or null.
  std::exception_ptr error;
};

class Request {
 public:
  explicit Request(std::vector<Token> tokens, std::int64_t first_wanted)
      : tokens(std::move(tokens)), next_wanted(first_wanted) {}
  virtual ~Request() = default;

  // Any thread may call these.

  /// Returns whether the caller has no need to wait for a step.
  virtual bool is_ready() const = 0;
  /// Makes the scheduler drop the request, and release its pages, before the next step.
  virtual void cancel() { is_cancelled_ = true; }
  bool is_cancelled() const { return is_cancelled_; }

  // The rest is for the thread that runs a step.

  /// Sets `draft` to at most `most` tokens. `least_chance` is the probability at which one pays for its row.
  virtual void propose(std::int64_t /*most*/, double /*least_chance*/) {}
  /// Takes the logits after the token at `next_wanted`, and may overwrite them. It may append a token.
  /// Returns whether the request wants more.
  virtual bool consume(std::span<float> logits) = 0;
  /// Shows the caller what this step has produced.
  virtual void publish(const StepReport& report) = 0;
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
  /// The complete request whose pages this one takes over.
  std::shared_ptr<Request> predecessor;

 private:
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace ingot::generation
