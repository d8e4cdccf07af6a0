// Static partitioning with work stealing. A job's tasks are split into one contiguous share for each worker,
// so that a worker touches the same data in consecutive kernels: 10 tasks on 3 workers are [0, 4), [4, 7) and
// [7, 10). A worker takes chunks of decreasing size from its own share (guided self-scheduling), and then
// steals from the others.
//
// A share is a cache line that holds the job and a count of unclaimed tasks, and an idle worker spins on its
// own share before it sleeps. Lowering that count claims tasks, and is the only way to join a job. So the
// caller waits for claimed tasks and never for a worker, and a late worker either claims tasks of the current
// job or finds none. The job cannot end, and the share cannot change, until every claim is reported as done.
#include "runtime/system/thread_pool.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <new>
#include <thread>
#include <vector>

#include "runtime/system/fork.hpp"

namespace ingot::runtime {
namespace {

/// The alignment that prevents false sharing. It is two cache lines, because processors fetch lines in pairs.
constexpr std::size_t cache_line_pair = 128;

/// How long a thread spins before it sleeps or yields. This is longer than the gaps between a model's
/// kernels, and too short to matter once the model is done.
constexpr std::chrono::microseconds spin_time{200};

void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Spins until `ready` holds or `spin_time` passes, and returns whether it holds. A short wait never reads
/// the clock.
bool spin_until(const auto& ready) {
  const auto spin = [&] {
    for (int iteration = 0; iteration < 128; ++iteration) {
      if (ready()) return true;
      spin_pause();
    }
    return false;
  };
  if (spin()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  while (std::chrono::steady_clock::now() < deadline) {
    if (spin()) return true;
  }
  return false;
}

/// Parks one thread on a futex. The sleeper sets `parked_` before it last checks its condition, and the waker
/// makes the condition true before it reads `parked_`, so no wake-up is lost (as in Dekker's algorithm).
class Parker {
 public:
  void sleep_unless(const auto& ready) {
    parked_.store(1);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!ready()) syscall(SYS_futex, &parked_, FUTEX_WAIT_PRIVATE, 1, nullptr);
    parked_.store(0);
  }

  /// Wakes the thread. A sequentially consistent fence must come between making the condition true and this
  /// call.
  void wake() {
    if (parked_.load() != 0 && parked_.exchange(0) != 0) syscall(SYS_futex, &parked_, FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  alignas(cache_line_pair) std::atomic<std::uint32_t> parked_ = 0;
};

/// Tasks [end - unclaimed, end) of a job. Only a thread that holds a claim may read the plain fields.
struct alignas(cache_line_pair) Share {
  std::atomic<std::int64_t> unclaimed = 0;
  std::int64_t end = 0;
  abi::Kernel kernel = nullptr;
  const std::int64_t* arguments = nullptr;
};

}  // namespace

/// The threads of one process and what they share.
class ThreadPool::WorkerGroup {
 public:
  explicit WorkerGroup(std::int64_t workers) : workers_(workers), shares_(workers), parkers_(workers) {
    try {
      for (std::int64_t worker = 1; worker < workers; ++worker)
        threads_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // If the system refuses a thread, the other workers steal its share.
    }
  }

  WorkerGroup(const WorkerGroup&) = delete;
  WorkerGroup& operator=(const WorkerGroup&) = delete;

  ~WorkerGroup() {
    stopping_.store(true);
    wake(workers_);
    for (std::thread& thread : threads_) thread.join();
  }

  /// Returns whether a fork copied this group, without its threads and perhaps in mid-job. Such a group
  /// cannot be used or destroyed.
  bool is_inherited() const { return fork_depth_ != fork_depth(); }

  bool try_acquire() { return !busy_.exchange(true, std::memory_order_acquire); }
  void release() { busy_.store(false, std::memory_order_release); }

  std::int32_t run(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks) {
    status_.store(0, std::memory_order_relaxed);
    unfinished_.store(tasks, std::memory_order_relaxed);
    wake(distribute(kernel, arguments, tasks));
    work(0);
    const auto finished = [this] { return unfinished_.load(std::memory_order_acquire) == 0; };
    if (!spin_until(finished)) {
      while (!finished()) std::this_thread::yield();  // the worker may be waiting for this very core
    }
    return status_.load(std::memory_order_relaxed);
  }

 private:
  /// Returns how many workers got a share.
  std::int64_t distribute(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks) {
    const std::int64_t share_count = std::min(workers_, tasks);
    const std::int64_t least = tasks / share_count;
    const std::int64_t larger_shares = tasks % share_count;
    std::int64_t end = 0;
    for (std::int64_t worker = 0; worker < share_count; ++worker) {
      const std::int64_t size = least + (worker < larger_shares ? 1 : 0);
      end += size;
      Share& share = shares_[worker];
      share.end = end;
      share.kernel = kernel;
      share.arguments = arguments;
      share.unclaimed.store(size, std::memory_order_release);
    }
    return share_count;
  }

  void wake(std::int64_t workers) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (std::int64_t worker = 1; worker < workers; ++worker) parkers_[worker].wake();
  }

  void serve(std::int64_t worker) {
    const auto stopping = [this] { return stopping_.load(std::memory_order_relaxed); };
    const auto wanted = [&] {
      return shares_[worker].unclaimed.load(std::memory_order_relaxed) > 0 || stopping();
    };
    while (!stopping()) {
      if (!spin_until(wanted)) parkers_[worker].sleep_unless(wanted);
      work(worker);
    }
  }

  /// Runs tasks until none is unclaimed. A share's owner claims half of what is left each time, which makes
  /// few calls for many tasks, and single tasks at the end. A thief claims less, so that all can help with
  /// the share of an absent worker.
  void work(std::int64_t worker) {
    drain(shares_[worker], worker, 2);
    for (std::int64_t victim = worker + 1; victim < workers_; ++victim)
      drain(shares_[victim], worker, workers_);
    for (std::int64_t victim = 0; victim < worker; ++victim) drain(shares_[victim], worker, workers_);
  }

  void drain(Share& share, std::int64_t worker, std::int64_t divisor) {
    std::int64_t done = 0;
    std::int64_t left = share.unclaimed.load(std::memory_order_relaxed);
    while (left > 0) {
      const std::int64_t chunk = std::max<std::int64_t>(left / divisor, 1);
      if (!share.unclaimed.compare_exchange_weak(left, left - chunk, std::memory_order_acquire,
                                                 std::memory_order_relaxed)) {
        continue;
      }
      const std::int64_t begin = share.end - left;
      const std::int32_t status = share.kernel(share.arguments, begin, begin + chunk, worker);
      if (status != 0) status_.store(status, std::memory_order_relaxed);
      done += chunk;
      left -= chunk;
    }
    if (done > 0) unfinished_.fetch_sub(done, std::memory_order_release);
  }

  // All threads read these members, which are almost never written.
  const std::uint64_t fork_depth_ = fork_depth();
  const std::int64_t workers_;
  std::vector<Share> shares_;
  std::vector<Parker> parkers_;
  std::atomic<bool> stopping_ = false;

  // Only callers touch these members.
  alignas(cache_line_pair) std::atomic<bool> busy_ = false;
  std::vector<std::thread> threads_;

  // All threads write these members.
  alignas(cache_line_pair) std::atomic<std::int64_t> unfinished_ = 0;
  std::atomic<std::int32_t> status_ = 0;
};

ThreadPool::ThreadPool(std::int64_t workers) : workers_(workers) {}

ThreadPool::~ThreadPool() {
  const WorkerGroup* group = group_.load();
  if (group != nullptr && !group->is_inherited()) delete group;
}

ThreadPool::WorkerGroup* ThreadPool::group() noexcept {
  WorkerGroup* current = group_.load(std::memory_order_acquire);
  if (current != nullptr && !current->is_inherited()) return current;
  try {
    auto fresh = std::make_unique<WorkerGroup>(workers_);
    return group_.compare_exchange_strong(current, fresh.get()) ? fresh.release() : current;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

std::int32_t ThreadPool::parallel_for(abi::Kernel kernel, const std::int64_t* arguments,
                                      std::int64_t tasks) noexcept {
  if (tasks <= 0) return 0;
  WorkerGroup* group = tasks > 1 && workers_ > 1 ? this->group() : nullptr;
  if (group == nullptr || !group->try_acquire()) return kernel(arguments, 0, tasks, 0);
  const std::int32_t status = group->run(kernel, arguments, tasks);
  group->release();
  return status;
}

}  // namespace ingot::runtime
