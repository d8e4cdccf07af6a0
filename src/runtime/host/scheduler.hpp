// The serving host's policy for dynamic batching and for sharing cores. scheduler.cpp describes the rules.
#pragma once

#include <map>
#include <utility>

#include "runtime/host/request.hpp"

namespace ingot::runtime {

/// Gathers requests into batches, and decides which starts next and on how many cores. It has no thread, lock
/// or clock of its own.
class Scheduler {
 public:
  explicit Scheduler(std::int64_t cores) : cores_(cores), free_cores_(cores) {}

  void enqueue(const std::shared_ptr<Request>& request, std::string key);
  /// Removes a request that has been answered from its batch, and stops a running batch that no request needs
  /// any more.
  void withdraw(Request& request);

  /// Returns the time at which the next batch stops waiting for more rows.
  Moment next_due() const { return waiting_.empty() ? never : waiting_.begin()->first.first; }
  /// Makes the batches that are due by `moment` ready.
  void make_ready(Moment moment);
  /// Makes all the batches of a service ready.
  void make_ready(const Service& service);

  /// Starts the next batch and returns it, or returns null if none may start.
  std::shared_ptr<Batch> start(Moment moment);
  void finish(const Batch& batch);

 private:
  /// The queued and running batches of one service.
  struct ServiceQueue {
    /// The batches that wait only for cores, by number.
    std::map<RequestId, std::shared_ptr<Batch>> ready;
    /// The batches that have room and have not started, by key. They may also be ready.
    std::map<std::string_view, Batch*> open;
    std::int64_t running = 0;
    std::int64_t cores = 0;
  };

  /// What the oldest ready batch of a queue may do.
  enum class Decision { run_serially, run_parallel, wait_for_own_runs, wait_for_cores };

  Batch& find_or_open_batch(const Request& request, std::string key);
  void advance_due_time(Batch& batch, Moment due);
  void make_ready(Batch& batch);
  void seal(const Batch& batch);
  void erase_queue_if_idle(const Service& service);

  std::int64_t cores_of_devices(const Service& service) const;
  void update_usage(ServiceQueue& queue, const Batch& batch, std::int64_t change);
  Decision decide(const Service& service, const ServiceQueue& queue, bool is_older_waiting) const;

  const std::int64_t cores_;
  std::int64_t free_cores_;
  /// The queues of the services that have work.
  std::map<const Service*, ServiceQueue> queues_;
  /// The batches that are not ready, ordered by due time and then by number.
  std::map<std::pair<Moment, RequestId>, std::shared_ptr<Batch>> waiting_;
};

}  // namespace ingot::runtime
