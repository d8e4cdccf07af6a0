// The forms in which a profile is shown. Each is made from the report that `ingot profile --json` prints. The
// page and the trace also need the report's `timeline`.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ingot::cli {

using ProfileView = std::string (*)(const nlohmann::ordered_json& report);

std::string profile_table(const nlohmann::ordered_json& report);

/// Returns the function that makes a page for .html or a Chrome trace for .json, and otherwise null.
ProfileView view_for(const std::string& file);

}  // namespace ingot::cli
