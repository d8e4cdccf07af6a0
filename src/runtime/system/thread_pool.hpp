// The fork-join thread pool that runs CPU kernels. thread_pool.cpp describes its work stealing.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/abi.hpp"

namespace ingot::runtime {

/// Runs the tasks of one kernel at a time on `workers` threads, of which the caller is worker 0. The others
/// start at the first kernel that can use them, and again in the child of a fork.
class ThreadPool {
 public:
  explicit ThreadPool(std::int64_t workers);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  std::int64_t workers() const { return workers_; }

  /// Implements `abi::Host::parallel_for`. A caller that finds the pool busy runs all its tasks itself.
  std::int32_t parallel_for(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks) noexcept;

 private:
  class WorkerGroup;

  /// Returns this process's worker group, creating it if needed, or null if there is no memory for one.
  WorkerGroup* group() noexcept;

  std::int64_t workers_;
  std::atomic<WorkerGroup*> group_ = nullptr;
};

}  // namespace ingot::runtime
