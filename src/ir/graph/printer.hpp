// Prints Graph IR as text. docs/reference/graph-text.md describes the format.
#pragma once

#include <functional>

#include "ir/graph/ir.hpp"

namespace ingot::graph {

using ingot::to_string;  // which the overloads below would hide

inline constexpr int text_version = 1;

/// How large constants are printed. By default each is a hexadecimal string.
struct PrintOptions {
  /// Omits the elements of large constants. Such text is for display, and does not parse.
  bool elide_constants = false;
  /// Stores a constant in `weights_file`, and returns its name there.
  std::function<std::string(const Tensor&)> store;
  std::string weights_file;
};

/// Both overloads return a whole file, which starts with the format's version.
std::string to_string(const Program& program, const PrintOptions& options = {});
std::string to_string(const Function& function, const PrintOptions& options = {});

}  // namespace ingot::graph
