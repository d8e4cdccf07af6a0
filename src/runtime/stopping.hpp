// How a run heeds its `StopFlag` while it is inside a long kernel, or waits for other threads.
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
  /// The arithmetic operations of a slice, which take some milliseconds.
  static constexpr std::int64_t slice_work = std::int64_t{1} << 28;

  /// `work` is that of all the tasks, and at least a slice's.
  SlicedKernel(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks, std::int64_t work,
               StopFlag& stop);

  /// An `abi::Kernel`, whose one argument is the address of a `SlicedKernel`.
  static std::int32_t run(const std::int64_t* self, std::int64_t begin, std::int64_t end,
                          std::int64_t worker);

  /// Call this once all ranges have returned. It throws if any task was left out.
  void throw_if_stopped() const;

 private:
  bool may_go_on(std::int64_t worker) noexcept;

  abi::Kernel kernel_;
  const std::int64_t* arguments_;
  std::int64_t tasks_in_slice_;
  StopFlag& stop_;
  std::atomic<bool> is_stopped_ = false;
  /// What the flag's check threw. Only worker 0, which is the calling thread, writes it.
  std::exception_ptr reason_;
};

/// Waits for a condition, and checks `stop`, if there is one, every few milliseconds. The lock is released
/// during a check, since a poll may run any code, and stays released if that throws.
void wait_unless_stopped(std::condition_variable& news, std::unique_lock<std::mutex>& lock, StopFlag* stop,
                         const auto& is_done) {
  if (stop == nullptr) return news.wait(lock, is_done);
  while (!news.wait_for(lock, std::chrono::milliseconds(20), is_done)) {
    lock.unlock();
    stop->check();
    lock.lock();
  }
}

}  // namespace ingot::runtime
