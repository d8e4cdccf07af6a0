#include "frontend/checkpoint/available_memory.hpp"

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

#include "runtime/errors.hpp"
#include "runtime/system/cgroups.hpp"
#include "support/error.hpp"

namespace ingot::checkpoint {
namespace {

/// Returns the number that a file holds, or nothing if it is missing or holds "max".
std::optional<std::int64_t> number_in_file(const std::filesystem::path& path) {
  std::int64_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

/// Returns the number after `key` in a file that has a key at the start of each line.
std::optional<std::int64_t> statistic_in_file(const std::filesystem::path& path, std::string_view key) {
  std::ifstream file(path);
  std::string word;
  for (std::int64_t number = 0; file >> word >> number;) {
    if (word == key) return number;
    file.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return std::nullopt;
}

/// The names in which the two versions of cgroups differ.
struct MemoryControls {
  std::string_view limit, usage, statistic_prefix;
};
constexpr MemoryControls version_1_controls{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
constexpr MemoryControls version_2_controls{"memory.max", "memory.current", ""};

std::optional<std::int64_t> memory_left_in(const runtime::Cgroup& group) {
  const MemoryControls& controls = group.is_version_2 ? version_2_controls : version_1_controls;
  const auto limit = number_in_file(group.folder / controls.limit);
  if (!limit) return std::nullopt;
  // The usage includes cached pages and inodes, which the kernel reclaims before it kills.
  std::int64_t used = number_in_file(group.folder / controls.usage).value_or(0);
  for (const char* cache : {"active_file", "inactive_file", "slab_reclaimable"}) {
    const std::string key = std::string(controls.statistic_prefix) + cache;
    used -= statistic_in_file(group.folder / "memory.stat", key).value_or(0);
  }
  return *limit - std::clamp<std::int64_t>(used, 0, *limit);
}

std::string readable_size(std::int64_t bytes) {
  return bytes < 1'000'000'000 ? fmt::format("{:.0f} MB", bytes / 1e6)
                               : fmt::format("{:.2f} GB", bytes / 1e9);
}

}  // namespace

std::optional<std::int64_t> available_memory(const std::filesystem::path& root) {
  std::optional<std::int64_t> least;
  if (const auto kibibytes = statistic_in_file(root / "proc/meminfo", "MemAvailable:"))
    least = *kibibytes * 1024;
  for (const runtime::Cgroup& group : runtime::cgroups_of_process("memory", root)) {
    const auto left = memory_left_in(group);
    if (left && (!least || *left < *least)) least = left;
  }
  return least;
}

void expect_memory_for(std::string_view what, std::int64_t bytes, const std::filesystem::path& root) {
  const auto available = available_memory(root);
  if (available && bytes > *available) {
    throw runtime::MemoryError(fmt::format("{} needs {} of memory, but only {} is available", what,
                                           readable_size(bytes), readable_size(*available)));
  }
}

}  // namespace ingot::checkpoint
