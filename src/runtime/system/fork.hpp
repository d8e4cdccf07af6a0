// Detects that the process has forked.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

namespace ingot::runtime {

/// Returns a number that differs between a process and each of its descendants. A fork copies only the
/// calling thread, so an object that owns threads stores this number to know whether it still has them.
inline std::uint64_t fork_depth() {
  static std::atomic<std::uint64_t> depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth.load(std::memory_order_relaxed);
}

}  // namespace ingot::runtime
