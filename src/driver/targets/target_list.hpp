// A list of targets, such as `x86-64-v2,x86-64-v3`, for a module that holds code for each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::driver {

inline bool is_target_list(std::string_view name) { return name.find(',') != std::string_view::npos; }

/// Returns the targets of a list, those with the most features first. Any other name stands for itself.
std::vector<std::string> targets_in(std::string_view name);

}  // namespace ingot::driver
