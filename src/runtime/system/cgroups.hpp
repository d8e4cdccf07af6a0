// Finds the control groups whose limits bind this process.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace ingot::runtime {

struct Cgroup {
  std::filesystem::path folder;  ///< which need not exist
  bool is_version_2;
};

/// Returns this process's groups for a controller, such as "cpu", and all their ancestors. `root` is the
/// folder that holds `proc` and `sys`.
std::vector<Cgroup> cgroups_of_process(std::string_view controller, const std::filesystem::path& root);

}  // namespace ingot::runtime
