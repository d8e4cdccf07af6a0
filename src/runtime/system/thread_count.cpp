#include "runtime/system/thread_count.hpp"

#include <sched.h>

#include <array>
#include <fstream>

#include "runtime/errors.hpp"
#include "runtime/system/cgroups.hpp"

namespace ingot::runtime {
namespace {

using std::filesystem::path;

std::int64_t affinity_count() {
  std::array<cpu_set_t, 8> sets{};  // the kernel refuses a mask smaller than its own, of up to 8,192 CPUs
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) return 1;
  return CPU_COUNT_S(sizeof sets, sets.data());
}

/// Returns a cgroup's CPU quota, rounded up to whole CPUs. A group with no quota has "max" (version 2), -1
/// (version 1) or no such file.
std::optional<std::int64_t> limit_of_group(const path& group, bool version_2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return (quota - 1) / period + 1;
}

}  // namespace

std::optional<std::int64_t> cgroup_cpu_limit(const path& root) {
  std::optional<std::int64_t> tightest;
  for (const Cgroup& group : cgroups_of_process("cpu", root)) {
    const auto limit = limit_of_group(group.folder, group.is_version_2);
    if (limit && (!tightest || *limit < *tightest)) tightest = limit;
  }
  return tightest;
}

std::int64_t choose_thread_count(std::optional<std::int64_t> requested) {
  if (!requested)
    return std::min({affinity_count(), cgroup_cpu_limit("/").value_or(most_threads), most_threads});
  if (*requested < 1 || *requested > most_threads) {
    throw ArgumentError(
        concat("the number of threads must be from 1 to ", most_threads, ", not ", *requested));
  }
  return *requested;
}

}  // namespace ingot::runtime
