// A priority queue of jobs with one background thread.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace ingot::runtime {

/// Runs one job at a time, lowest ticket first, on a thread that sleeps while the queue is empty.
class WorkQueue {
 public:
  WorkQueue() : thread_([this](const std::stop_token& stop) { serve(stop); }) {}

  /// `work` must not throw.
  void push(std::uint64_t ticket, std::function<void()> work) {
    // The lock is held through the notification, since the queue may be destroyed as soon as the work is
    // done.
    const std::scoped_lock lock(mutex_);
    waiting_.emplace(ticket, std::move(work));
    has_work_.notify_one();
  }

 private:
  void serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (has_work_.wait(lock, stop, [this] { return !waiting_.empty(); })) {
      const auto next = waiting_.extract(waiting_.begin());
      lock.unlock();
      next.mapped()();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable_any has_work_;
  std::multimap<std::uint64_t, std::function<void()>> waiting_;
  std::jthread thread_;
};

}  // namespace ingot::runtime
