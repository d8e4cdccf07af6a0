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

/// Thirty years or more, which the clock might not hold, is never.
inline Moment after(Moment start, double seconds) {
  if (!(seconds < 1e9)) return never;
  return start + std::chrono::ceil<Moment::duration>(std::chrono::duration<double>(std::max(seconds, 0.0)));
}

/// It may return early, as any wait on a condition may.
inline void sleep_until(Moment moment, std::condition_variable& news, std::unique_lock<std::mutex>& lock) {
  if (moment == never) return news.wait(lock);
  news.wait_until(lock, moment);
}

}  // namespace ingot::runtime
