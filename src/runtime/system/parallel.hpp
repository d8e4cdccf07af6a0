// A parallel loop for work outside a model's kernels, such as generating code and loading weights.
#pragma once

#include <atomic>
#include <future>
#include <vector>

#include "runtime/system/thread_count.hpp"

namespace ingot::runtime {

/// Calls `body(index, is_caller)` for each index below `count`, on at most `most_threads` threads.
/// `is_caller` is true on the calling thread, which is the only one that may report progress or check for a
/// stop. Each thread calls its own copy of `body`, which may therefore hold that thread's buffers.
void for_each_in_parallel(std::int64_t count, std::int64_t most_threads, const auto& body) {
  std::atomic<std::int64_t> next = 0;
  const auto work = [&](bool is_caller) {
    try {
      auto own_body = body;
      for (std::int64_t index = next++; index < count; index = next++) own_body(index, is_caller);
    } catch (...) {
      next = count;  // The other threads stop after their current calls.
      throw;
    }
  };
  const std::int64_t threads = std::min(choose_thread_count(std::nullopt), most_threads);
  std::vector<std::future<void>> helpers;
  for (std::int64_t i = 1; i < threads; ++i) helpers.push_back(std::async(std::launch::async, work, false));
  work(true);
  for (std::future<void>& helper : helpers) helper.get();
}

}  // namespace ingot::runtime
