// Cancellation: lets a run check its `StopFlag` during a long kernel, or while it waits for other threads.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

#include "ingot/stop.hpp"
#include "runtime/abi.hpp"

namespace ingot::runtime {

/// Wraps a long kernel in one that runs each range of tasks in slices, and checks the flag between those.
class SlicedKernel {
 public:
  /// The number of arithmetic operations in a slice, which takes some milliseconds.
  static constexpr std::int64_t slice_work = std::int64_t{1} << 28;

  /// `work` counts the operations of all the tasks, and must be at least `slice_work`.
  SlicedKernel(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks, std::int64_t work,
               StopFlag& stop);

  /// An `abi::Kernel`, whose one argument is the address of a `SlicedKernel`.
  static std::int32_t run(const std::int64_t* self, std::int64_t begin, std::int64_t end,
                          std::int64_t worker);

  /// Throws if any task was skipped. Call this after all ranges have returned.
  void throw_if_stopped() const;

 private:
  bool may_continue(std::int64_t worker) noexcept;

  abi::Kernel kernel_;
  const std::int64_t* arguments_;
  std::int64_t tasks_in_slice_;
  StopFlag& stop_;
  std::atomic<bool> is_stopped_ = false;
  /// The exception that the flag's check threw. Only worker 0, which is the calling thread, writes it.
  std::exception_ptr reason_;
};

/// Waits for a condition, and checks `stop`, if there is one, every few milliseconds. The lock is released
/// during a check, since a poll may run any code, and stays released if that throws.
void wait_unless_stopped(std::condition_variable& condition, std::unique_lock<std::mutex>& lock,
                         StopFlag* stop, const auto& is_done) {
  if (stop == nullptr) return condition.wait(lock, is_done);
  while (!condition.wait_for(lock, std::chrono::milliseconds(20), is_done)) {
    lock.unlock();
    stop->check();
    lock.lock();
  }
}

}  // namespace ingot::runtime
