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

  /// As `abi::Host::parallel_for`. A caller that finds the pool busy runs all its tasks itself.
  std::int32_t parallel_for(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks) noexcept;

 private:
  class Crew;

  /// This process's crew, or null if there is no memory for one.
  Crew* crew() noexcept;

  std::int64_t workers_;
  std::atomic<Crew*> crew_ = nullptr;
};

}  // namespace ingot::runtime
