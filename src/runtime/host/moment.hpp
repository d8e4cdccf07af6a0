// Time points and timed waits for the serving host.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "runtime/executable.hpp"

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

}  // namespace ingot::runtime
