// The forms of a profile. Each is made from the report that `ingot profile --json` prints.
#pragma once

#include "cli/json.hpp"

namespace ingot::cli {

std::string profile_table(const Json& report);

}  // namespace ingot::cli
