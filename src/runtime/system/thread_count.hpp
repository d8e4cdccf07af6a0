// Chooses how many threads to compute with.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace ingot::runtime {

inline constexpr std::int64_t most_threads = 1024;

/// Returns `requested`, or by default the number of CPUs that this thread's affinity and cgroups let it use.
/// Throws ArgumentError unless the request is from 1 to `most_threads`.
std::int64_t choose_thread_count(std::optional<std::int64_t> requested);

/// Returns the tightest CPU quota of this process's cgroups and their ancestors, rounded up to whole CPUs.
/// `root` is the folder that holds `proc` and `sys`.
std::optional<std::int64_t> cgroup_cpu_limit(const std::filesystem::path& root);

}  // namespace ingot::runtime
