#pragma once

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "ingot/program.hpp"

namespace ingot::inline v1 {

/// A program of the same inputs. It gives the output `of`, which is one float, then its gradient for each
/// input named in `wrt`, and then the other outputs. `of` is a position or a name. The gradient of `loss` for
/// `w` is named `dloss_dw`.
Program grad(const Program& program, const std::vector<std::string>& wrt,
             const std::variant<std::size_t, std::string>& of = {});

}  // namespace ingot::inline v1
