// Continuous batching with chunked prompts: decides which tokens of which requests each step computes.
//
// Every request that is decoding gets a row. Chunks of prompts fill the step up to its budget, oldest first,
// and drafts take what is left. With a budget of 8, a step may be:
//
//   tokens      a7  b3  c0 c1 c2 c3 c4 c5      Requests a and b decode. Request c has a prompt of 9 tokens,
//   wanted      *   *                          so it wants no logits until the next step.
//
// A request that lacks pages takes those of younger ones, which are recomputed later (preemption). The cache
// has room for any one sequence, so the oldest request always advances, and nothing can deadlock.
#pragma once

#include <chrono>
#include <memory>

#include "generation/request.hpp"
#include "runtime/system/memory.hpp"

namespace ingot::generation {

/// One thread at a time may use a scheduler, except that requests may be added and removed during
/// `run_decoder`.
class Scheduler {
 public:
  Scheduler(Decoder& decoder, const Limits& limits)
      : decoder_(decoder), limits_(limits), cache_(decoder, limits) {}

  /// Queues a request. It takes over the pages of `predecessor`, a complete request whose tokens it extends.
  void add(std::shared_ptr<Request> request, Request* predecessor = nullptr);
  /// Forgets a request, and releases its pages. Those are not reallocated before the next step begins.
  void remove(Request& request);

  // A step is these three calls. One that does not reach `end_step` has no effect, and is planned again.

  void begin_step();
  /// Returns an `Error` or a lack of memory. Any other exception is a request to stop, and propagates.
  std::exception_ptr run_decoder();
  /// Gives the step's requests their logits, or fails them all with `error`.
  void end_step(const std::exception_ptr& error);

 private:
  using Requests = std::vector<std::shared_ptr<Request>>;
  using Clock = std::chrono::steady_clock;

  /// A request's share of a step: its next `count` tokens, and then its draft.
  struct Chunk {
    /// Null if the request was removed during the step.
    Request* request;
    std::int64_t count;
    std::span<float> logits{};
    bool is_complete = false;
    std::exception_ptr error{};

    std::int64_t end() const { return request->table.length + count + std::ssize(request->draft); }
    std::int64_t wanted_rows() const { return std::max<std::int64_t>(end() - request->next_wanted, 0); }
  };

  /// The tokens and the rows of logits that a step can still take.
  struct Budget {
    std::int64_t tokens;
    std::int64_t logits;

    std::int64_t rows() const { return std::min(tokens, logits); }
  };

  void plan();
  bool awaits_shared_prefix(const Request& request) const;
  bool reserve_pages(std::size_t index);
  bool preempt_after(std::size_t index);
  void add_drafts(Budget budget);
  void assemble();
  void assign_logits();
  void deliver(Chunk& chunk);
  void retire(const Chunk& chunk);

  Decoder& decoder_;
  Limits limits_;
  PageCache cache_;
  /// The requests that want more logits, oldest first.
  Requests active_;
  /// The complete requests that keep their pages for a successor, least recently used first.
  Requests parked_;

  // The current step.
  Clock::time_point start_;
  std::vector<Chunk> chunks_;
  Step step_;
  std::span<float> logits_;
  runtime::Scratch logit_memory_;
};

}  // namespace ingot::generation
