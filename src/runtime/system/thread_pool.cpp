// A job is dealt into one contiguous share for each worker, so that a worker meets the same data in
// consecutive kernels. A share is a cache line that holds the job and a count of unclaimed tasks, and an idle
// worker spins on its own. Lowering that count claims tasks, and is the only way to join a job: so the caller
// waits for claimed tasks and never for a worker, and a late worker either claims tasks of the job that is
// current or finds none. The job cannot end, and the line cannot change, while a claim is unreported.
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

/// Two cache lines, because processors fetch lines in pairs.
constexpr std::size_t separation = 128;

/// Longer than the gaps between a model's kernels, and too short to matter once the model is done.
constexpr std::chrono::microseconds patience{200};

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Spins until `ready` or until patience runs out, and says which. A short wait never reads the clock.
bool spin_until(const auto& ready) {
  const auto spin = [&] {
    for (int turn = 0; turn < 128; ++turn) {
      if (ready()) return true;
      relax();
    }
    return false;
  };
  if (spin()) return true;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (std::chrono::steady_clock::now() < deadline) {
    if (spin()) return true;
  }
  return false;
}

/// Where one thread sleeps. It announces itself before its last look for a reason to stay awake, and the
/// waker gives a reason before it looks for the sleeper, so one of them sees the other.
class Bed {
 public:
  void sleep_unless(const auto& ready) {
    occupied_.store(1);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!ready()) syscall(SYS_futex, &occupied_, FUTEX_WAIT_PRIVATE, 1, nullptr);
    occupied_.store(0);
  }

  /// A sequentially consistent fence must come between the reason and this.
  void wake() {
    if (occupied_.load() != 0 && occupied_.exchange(0) != 0)
      syscall(SYS_futex, &occupied_, FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  alignas(separation) std::atomic<std::uint32_t> occupied_ = 0;
};

/// Tasks [end - unclaimed, end) of a job. Only a thread that holds a claim may read the plain fields.
struct alignas(separation) Share {
  std::atomic<std::int64_t> unclaimed = 0;
  std::int64_t end = 0;
  abi::Kernel kernel = nullptr;
  const std::int64_t* arguments = nullptr;
};

}  // namespace

/// The threads of one process and what they share.
class ThreadPool::Crew {
 public:
  explicit Crew(std::int64_t workers) : workers_(workers), shares_(workers), beds_(workers) {
    try {
      for (std::int64_t worker = 1; worker < workers; ++worker)
        threads_.emplace_back([this, worker] { serve(worker); });
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // A worker that the system refuses is one that never wakes: the others take its share.
    }
  }

  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  ~Crew() {
    stopping_.store(true);
    wake(workers_);
    for (std::thread& thread : threads_) thread.join();
  }

  /// A fork copies a crew without its threads, perhaps in mid-job. Such a crew cannot be used or destroyed.
  bool is_inherited() const { return fork_depth_ != fork_depth(); }

  bool try_acquire() { return !busy_.exchange(true, std::memory_order_acquire); }
  void release() { busy_.store(false, std::memory_order_release); }

  std::int32_t run(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks) {
    status_.store(0, std::memory_order_relaxed);
    unfinished_.store(tasks, std::memory_order_relaxed);
    wake(deal(kernel, arguments, tasks));
    work(0);
    const auto finished = [this] { return unfinished_.load(std::memory_order_acquire) == 0; };
    if (!spin_until(finished)) {
      while (!finished()) std::this_thread::yield();  // the worker may be waiting for this very core
    }
    return status_.load(std::memory_order_relaxed);
  }

 private:
  /// Returns how many workers got a share.
  std::int64_t deal(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks) {
    const std::int64_t dealt = std::min(workers_, tasks);
    const std::int64_t least = tasks / dealt;
    const std::int64_t larger_shares = tasks % dealt;
    std::int64_t end = 0;
    for (std::int64_t worker = 0; worker < dealt; ++worker) {
      const std::int64_t size = least + (worker < larger_shares ? 1 : 0);
      end += size;
      Share& share = shares_[worker];
      share.end = end;
      share.kernel = kernel;
      share.arguments = arguments;
      share.unclaimed.store(size, std::memory_order_release);
    }
    return dealt;
  }

  void wake(std::int64_t workers) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (std::int64_t worker = 1; worker < workers; ++worker) beds_[worker].wake();
  }

  void serve(std::int64_t worker) {
    const auto stopping = [this] { return stopping_.load(std::memory_order_relaxed); };
    const auto wanted = [&] {
      return shares_[worker].unclaimed.load(std::memory_order_relaxed) > 0 || stopping();
    };
    while (!stopping()) {
      if (!spin_until(wanted)) beds_[worker].sleep_unless(wanted);
      work(worker);
    }
  }

  /// An owner takes half of what is left: few calls for many tasks, and single tasks at the end. A thief
  /// takes less, so that all can help with the share of a worker that is absent.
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

  // Read by all and almost never written.
  const std::uint64_t fork_depth_ = fork_depth();
  const std::int64_t workers_;
  std::vector<Share> shares_;
  std::vector<Bed> beds_;
  std::atomic<bool> stopping_ = false;

  // Touched by callers alone.
  alignas(separation) std::atomic<bool> busy_ = false;
  std::vector<std::thread> threads_;

  // Written by all.
  alignas(separation) std::atomic<std::int64_t> unfinished_ = 0;
  std::atomic<std::int32_t> status_ = 0;
};

ThreadPool::ThreadPool(std::int64_t workers) : workers_(workers) {}

ThreadPool::~ThreadPool() {
  const Crew* crew = crew_.load();
  if (crew != nullptr && !crew->is_inherited()) delete crew;
}

ThreadPool::Crew* ThreadPool::crew() noexcept {
  Crew* current = crew_.load(std::memory_order_acquire);
  if (current != nullptr && !current->is_inherited()) return current;
  try {
    auto fresh = std::make_unique<Crew>(workers_);
    return crew_.compare_exchange_strong(current, fresh.get()) ? fresh.release() : current;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

std::int32_t ThreadPool::parallel_for(abi::Kernel kernel, const std::int64_t* arguments,
                                      std::int64_t tasks) noexcept {
  if (tasks <= 0) return 0;
  Crew* crew = tasks > 1 && workers_ > 1 ? this->crew() : nullptr;
  if (crew == nullptr || !crew->try_acquire()) return kernel(arguments, 0, tasks, 0);
  const std::int32_t status = crew->run(kernel, arguments, tasks);
  crew->release();
  return status;
}

}  // namespace ingot::runtime
