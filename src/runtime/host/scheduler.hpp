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

  void enqueue(const std::shared_ptr<Request>& request, std::string kind);
  /// For a request that is answered before its run ends.
  void withdraw(Request& request);

  /// When the next batch stops waiting for more rows.
  Moment next_due() const { return waiting_.empty() ? never : waiting_.begin()->first.first; }
  /// Ends the wait of the batches that are due by then.
  void ripen(Moment moment);
  /// Ends the wait of a service's batches.
  void ripen(const Service& service);

  /// Null if nothing may start.
  std::shared_ptr<Batch> start(Moment moment);
  void finish(const Batch& batch);

 private:
  /// The work of one service.
  struct Line {
    /// By number, those that wait only for a core.
    std::map<RequestId, std::shared_ptr<Batch>> ripe;
    /// By kind, those that have room and have not started. They may be ripe.
    std::map<std::string_view, Batch*> open;
    std::int64_t running = 0;
    std::int64_t cores = 0;
  };

  /// What the oldest batch of a line may do.
  enum class Verdict { run_serially, run_wide, wait_for_own_runs, wait_for_cores };

  Batch& batch_for(const Request& request, std::string kind);
  void hurry(Batch& batch, Moment due);
  void ripen(Batch& batch);
  void seal(const Batch& batch);
  void forget_if_idle(const Service& service);

  std::int64_t cores_of_devices(const Service& service) const;
  void account(Line& line, const Batch& batch, std::int64_t change);
  Verdict judge(const Service& service, const Line& line, bool is_elder_waiting) const;

  const std::int64_t cores_;
  std::int64_t free_cores_;
  /// Only those that have work.
  std::map<const Service*, Line> lines_;
  /// The batches that are not ripe, by when they are due and then by number.
  std::map<std::pair<Moment, RequestId>, std::shared_ptr<Batch>> waiting_;
};

}  // namespace ingot::runtime
