// The mutex of an object whose runs change it, such as a trainer or a stateful model.
#pragma once

#include <chrono>
#include <mutex>

#include "support/error.hpp"
#include "support/stopping.hpp"

namespace ingot::api {

/// A mutex for which waiting can be cancelled by a `StopFlag`.
///
/// The mutex is recursive, because a run polls its `StopFlag` with the lock held, and the poll may be a
/// signal handler that saves the object. The handler then sees the object as it was before the run.
class RunMutex {
 public:
  void lock() {
    for (bool is_held = mutex_.try_lock(); !is_held;
         is_held = mutex_.try_lock_for(std::chrono::milliseconds(20)))
      check_stop();
    ++depth_;
  }

  void unlock() {
    --depth_;
    mutex_.unlock();
  }

  /// Call this with the lock held, before changing what a run works on.
  void refuse_reentry(std::string_view action) const {
    if (depth_ > 1)
      fail("cannot {} from a signal handler or a poll that has interrupted one of its runs", action);
  }

 private:
  std::recursive_timed_mutex mutex_;
  int depth_ = 0;
};

}  // namespace ingot::api
