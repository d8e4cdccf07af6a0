// The forms of a profile. Each is made from the report that `ingot profile --json` prints; files need its
// `timeline` too.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ingot::cli {

using ProfileView = std::string (*)(const nlohmann::ordered_json& report);

std::string profile_table(const nlohmann::ordered_json& report);

/// A page for .html, a Chrome trace for .json, and otherwise null.
ProfileView view_for(const std::string& file);

}  // namespace ingot::cli
