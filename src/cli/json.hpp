#pragma once

#include <nlohmann/json.hpp>

#include "cli/terminal.hpp"

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// In ASCII. A model's names need not be UTF-8: what is not becomes U+FFFD.
inline void print_json(const Json& report) {
  print(report.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
}

}  // namespace ingot::cli
