// The serving host's records for a model, a request, and a batch of requests that run together, and
// the clock that times them.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <memory>

#include "runtime/executable.hpp"
#include "runtime/host/batcher.hpp"

namespace ingot::runtime {

using Moment = Activity::Clock::time_point;

inline constexpr Moment never = Moment::max();

inline Moment now() { return Activity::Clock::now(); }

/// Returns `start` plus `seconds`. Thirty years or more, which might overflow the clock, becomes `never`.
inline Moment after(Moment start, double seconds) {
  if (!(seconds < 1e9)) return never;
  return start + std::chrono::ceil<Moment::duration>(std::chrono::duration<double>(std::max(seconds, 0.0)));
}

/// Waits until `moment` or a notification. Like any wait on a condition variable, it may return early.
inline void sleep_until(Moment moment, std::condition_variable& condition,
                        std::unique_lock<std::mutex>& lock) {
  if (moment == never) return condition.wait(lock);
  condition.wait_until(lock, moment);
}

/// A model that the host serves under a name. Its requests keep it alive after it is removed.
struct Service {
  const std::string name;
  const std::shared_ptr<const Executable> executable;
  const std::optional<Batcher> batcher;
  /// Whether the model computes on a GPU or on the threads of its own devices, so that its caller only waits.
  const bool has_devices;
  /// The host's mutex guards the counters.
  HostCounters counters{};
};

struct Answer {
  /// The outputs, which are empty if there is an error.
  HostTensors outputs{};
  std::exception_ptr error{};
};

/// Receives the answer to a request. It must not throw.
using AnswerCallback = std::function<void(RequestId, Answer)>;

struct Batch;

struct Request {
  // The members in this group are set before the request is queued, and do not change afterwards.
  RequestId id = 0;
  std::shared_ptr<Service> service;
  HostTensors inputs;
  std::int64_t rows = 0;
  Moment arrival;
  Moment deadline;

  AnswerCallback callback;
  /// The batch that the request belongs to. The pointer is valid until the request is answered.
  Batch* batch = nullptr;
  /// Raised when the request is answered, which stops a run that serves only this request.
  StopFlag answered;
};

/// The requests that share one run. A model without batching has one request in each.
struct Batch {
  /// The id of the batch's first request, so the batch with the lowest number has waited longest.
  RequestId number = 0;
  std::shared_ptr<Service> service;
  /// The members of the batch. A request that is answered before the batch starts is removed.
  std::vector<std::shared_ptr<Request>> requests;
  std::int64_t rows = 0;
  /// The `Batcher::batch_key` that all its requests have.
  std::string key;
  /// The time at which the batch stops waiting for more rows.
  Moment due = never;

  // The remaining members are set when the batch starts.
  std::optional<Moment> start;
  bool is_serial = true;
  std::size_t unanswered = 0;
  /// Raised when all the batch's requests are answered, which stops its run.
  StopFlag abandoned;
};

}  // namespace ingot::runtime
