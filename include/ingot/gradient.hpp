// Reverse-mode automatic differentiation of a program.
#pragma once

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "ingot/program.hpp"

namespace ingot::inline v1 {

/// Returns a program with the same inputs. Its outputs are the output `of`, which must be one float, then
/// that output's gradient for each input named in `wrt`, and then the other outputs. `of` is a position or a
/// name. The gradient of `loss` for `w` is named `dloss_dw`.
Program grad(const Program& program, const std::vector<std::string>& wrt,
             const std::variant<std::size_t, std::string>& of = {});

}  // namespace ingot::inline v1
