#include <sched.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <iterator>
#include <memory>
#include <random>
#include <thread>
#include <vector>

#include "fixtures.hpp"
#include "runtime/errors.hpp"
#include "runtime/system/thread_count.hpp"
#include "runtime/system/thread_pool.hpp"

namespace ingot::runtime {
namespace {

using namespace std::chrono_literals;
using Body = std::function<std::int32_t(std::int64_t begin, std::int64_t end, std::int64_t worker)>;

std::int32_t parallel_for(ThreadPool& pool, std::int64_t tasks, const Body& body) {
  const abi::Kernel kernel = [](const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                                std::int64_t worker) {
    return (*reinterpret_cast<const Body*>(arguments))(begin, end, worker);
  };
  return pool.parallel_for(kernel, reinterpret_cast<const std::int64_t*>(&body), tasks);
}

/// Whether all workers take part: each task waits for the others to begin.
bool all_workers_meet(ThreadPool& pool) {
  std::atomic<std::int64_t> arrived = 0;
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  const Body meet = [&](auto...) {
    ++arrived;
    while (arrived < pool.workers() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    return arrived == pool.workers() ? 0 : 1;
  };
  return parallel_for(pool, pool.workers(), meet) == 0;
}

std::ptrdiff_t live_threads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(ThreadPool, RunsEachTaskOnceAndNeverSharesAWorkerNumber) {
  std::mt19937 random(1);
  for (const std::int64_t workers : {1, 2, 3, 8}) {
    ThreadPool pool(workers);
    std::vector<std::atomic<bool>> in_use(workers);
    for (int iteration = 0; iteration < 2000; ++iteration) {
      std::vector<int> visits(random() % (iteration % 2 == 0 ? 10 : 1000));
      const Body body = [&](std::int64_t begin, std::int64_t end, std::int64_t worker) {
        if (begin >= end || in_use.at(worker).exchange(true)) return 1;
        for (std::int64_t task = begin; task < end; ++task) ++visits.at(task);
        in_use[worker] = false;
        return 0;
      };
      ASSERT_EQ(parallel_for(pool, std::ssize(visits), body), 0);
      ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits));
    }
  }
}

TEST(ThreadPool, CoversManyTasksInFewCalls) {
  ThreadPool pool(2);
  constexpr std::int64_t tasks = std::int64_t{1} << 50;
  std::atomic<std::int64_t> covered = 0;
  std::atomic<int> calls = 0;
  parallel_for(pool, tasks, [&](std::int64_t begin, std::int64_t end, std::int64_t) {
    covered += end - begin;
    ++calls;
    return 0;
  });
  EXPECT_EQ(covered, tasks);
  EXPECT_LE(calls, 2 * 50);
}

TEST(ThreadPool, ReturnsAFailureOnce) {
  ThreadPool pool(3);
  EXPECT_EQ(parallel_for(pool, 100,
                         [](std::int64_t, std::int64_t end, std::int64_t) { return end == 100 ? 7 : 0; }),
            7);
  EXPECT_EQ(parallel_for(pool, 100, [](auto...) { return 0; }), 0);
}

TEST(ThreadPool, StartsThreadsOnlyForWorkThatTheyCanShare) {
  const auto before = live_threads();
  ThreadPool pool(4);
  parallel_for(pool, 1, [](auto...) { return 0; });
  EXPECT_LE(live_threads(), before);
  EXPECT_TRUE(all_workers_meet(pool));
}

TEST(ThreadPool, WakesSleepingWorkers) {
  ThreadPool pool(3);
  for (const auto pause : {0us, 150us, 200us, 250us, 20000us}) {
    std::this_thread::sleep_for(pause);
    ASSERT_TRUE(all_workers_meet(pool));
  }
}

TEST(ThreadPool, RunsOnTheCallerWhenBusy) {
  ThreadPool pool(2);
  const Body is_whole = [](std::int64_t begin, std::int64_t end, std::int64_t worker) {
    return begin == 0 && end == 10 && worker == 0 ? 0 : 1;
  };
  EXPECT_EQ(parallel_for(pool, 2, [&](auto...) { return parallel_for(pool, 10, is_whole); }), 0);
}

TEST(ThreadPool, WorksAndEndsInTheChildOfAFork) {
  for (const bool child_runs : {true, false}) {
    auto pool = std::make_unique<ThreadPool>(3);
    ASSERT_TRUE(all_workers_meet(*pool));
    const pid_t child = fork();
    if (child == 0) {
      const bool works = !child_runs || all_workers_meet(*pool);
      pool.reset();
      _exit(works ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
    EXPECT_TRUE(all_workers_meet(*pool));
  }
}

using ThreadCount = WithFolder;

TEST_F(ThreadCount, RefusesAbsurdCounts) {
  EXPECT_EQ(choose_thread_count(most_threads), most_threads);
  for (const std::int64_t count : {-1, 0, 1025}) EXPECT_THROW(choose_thread_count(count), ArgumentError);
}

TEST_F(ThreadCount, FollowsAffinity) {
  std::thread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(choose_thread_count(std::nullopt), 1);
  }).join();
}

TEST_F(ThreadCount, FollowsTheTightestGroupOfVersion2) {
  EXPECT_EQ(cgroup_cpu_limit(folder()), std::nullopt);
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_limit(folder()), std::nullopt);
  write("sys/fs/cgroup/outer/cpu.max", "250000 100000\n");
  write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(cgroup_cpu_limit(folder()), 3);
}

TEST_F(ThreadCount, FollowsAContainerOfVersion1) {
  write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1234\n0::/\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_cpu_limit(folder()), std::nullopt);
  write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
  EXPECT_EQ(cgroup_cpu_limit(folder()), 2);
}

}  // namespace
}  // namespace ingot::runtime
