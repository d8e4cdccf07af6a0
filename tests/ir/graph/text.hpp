#pragma once

#include <gmock/gmock.h>

#include "ir/graph/parser.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::graph {

inline Program parsed(std::string_view text) { return parse(text, "test.graph", ops::all_operators()); }

/// The message of the `Error` that `action` throws, and nothing if it throws none.
inline std::string error_of(FunctionRef<void()> action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace ingot::graph
