// Chooses how many threads to compute with.
#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace ingot::runtime {

inline constexpr std::int64_t most_threads = 1024;

/// Returns `requested`, or by default the number of CPUs that this thread's affinity and cgroups let it use.
/// Throws ArgumentError unless the request is from 1 to `most_threads`.
std::int64_t choose_thread_count(std::optional<std::int64_t> requested);

/// Returns the threads of one of a model's CPU devices: its own number, or else an even share of `total`.
inline std::int64_t threads_of_device(std::optional<std::int64_t> own, std::int64_t total,
                                      std::int64_t devices) {
  return own.value_or(std::max<std::int64_t>(total / devices, 1));
}

/// Returns the tightest CPU quota of this process's cgroups and their ancestors, rounded up to whole CPUs.
/// `root` is the folder that holds `proc` and `sys`.
std::optional<std::int64_t> cgroup_cpu_limit(const std::filesystem::path& root);

}  // namespace ingot::runtime
