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

#include "generation/request.hpp"

namespace ingot::generation {

/// One thread at a time may use a scheduler.
class Scheduler {
 public:
  Scheduler(Decoder& decoder, const Limits& limits)
      : decoder_(decoder), limits_(limits), cache_(decoder, limits) {}

  void add(std::shared_ptr<Request> request);

  /// Runs one step, and publishes its results. An `Error` or a lack of memory fails the requests in the step.
  /// Any other exception is a request to stop: it propagates, and the next call repeats the step.
  void step();

 private:
  using Requests = std::vector<std::shared_ptr<Request>>;
  using Clock = std::chrono::steady_clock;

  /// A request's share of a step: its next `count` tokens, and then its draft.
  struct Chunk {
    Request* request;
    std::int64_t count;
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

  void drop_cancelled(Requests& requests);
  void plan();
  bool awaits_shared_prefix(const Request& request) const;
  bool reserve_pages(std::size_t index);
  bool preempt_after(std::size_t index);
  void add_drafts(Budget budget);
  void assemble();
  void deliver(Chunk& chunk, std::span<float> logits);
  void retire(const Chunk& chunk);

  Decoder& decoder_;
  Limits limits_;
  PageCache cache_;
  /// The requests that want more logits, oldest first.
  Requests active_;
  /// The complete requests that keep their pages for a successor, least recently used first.
  Requests parked_;
  std::vector<Chunk> chunks_;
  Step step_;
};

}  // namespace ingot::generation
