// Each command builds its report as JSON. It prints that under `--json`, and otherwise text made from it.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/terminal.hpp"
#include "ingot/array.hpp"

namespace ingot::cli {

using Json = nlohmann::ordered_json;

/// Prints in ASCII. A model's names need not be UTF-8, and an invalid byte becomes U+FFFD.
inline void print_json(const Json& report) {
  print(report.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
}

/// Returns an array of `describe(item)` for each item.
Json json_array(const auto& items, const auto& describe) {
  Json array = Json::array();
  for (const auto& item : items) array.push_back(describe(item));
  return array;
}

inline Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

inline Json describe_array(const std::string& name, const Array& array) {
  return {{"name", name}, {"dtype", name_of(array.dtype())}, {"shape", array.shape()}};
}

/// Turns the result of `describe_array` into text such as `x: float32[2, 3]`.
inline std::string name_array(const Json& array) {
  return fmt::format("{}: {}[{}]", array.at("name").get<std::string>(), array.at("dtype").get<std::string>(),
                     fmt::join(array.at("shape").get<Array::Shape>(), ", "));
}

}  // namespace ingot::cli
