#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

namespace ingot::runtime {

/// A number that differs between a process and each of its descendants. A fork copies no other thread, so
/// whatever owns threads keeps this to know whether it still has them.
inline std::uint64_t fork_depth() {
  static std::atomic<std::uint64_t> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

}  // namespace ingot::runtime
