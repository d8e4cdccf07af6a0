// Measures the memory that this process can still take, so that a model that is too large is refused before
// the kernel's OOM killer ends the process.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

namespace ingot::checkpoint {

/// Returns the least of the system's MemAvailable and what each cgroup's limit leaves, in bytes, or nothing
/// if the system reports neither. Cached files count as available. `root` holds `proc` and `sys`.
std::optional<std::int64_t> available_memory(const std::filesystem::path& root = "/");

/// Throws unless `bytes` are available: "the model needs 9.3 GB of memory, but only 4.1 GB is available".
void expect_memory_for(std::string_view what, std::int64_t bytes, const std::filesystem::path& root = "/");

}  // namespace ingot::checkpoint
