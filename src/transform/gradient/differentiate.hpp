// Reverse-mode differentiation of Graph IR, before it is lowered.
#pragma once

#include "ir/ops/control.hpp"

namespace ingot::gradient {

/// A function of the same inputs. It gives the output numbered `of`, which is one float, then its gradient
/// for each input named in `wrt`, and then the other outputs. A gradient has the type of its input.
graph::Function differentiate(const graph::Function& function, const std::vector<std::string>& wrt,
                              std::size_t of = 0);

/// The same in the middle of a function: builds `body` on `variables`, and gives its first result, the
/// gradients of that, and its other results. The body may use any value and symbol around it, and those are
/// constants. A function from outside that a gradient passes through must be the result of a `closure`.
graph::Terms differentiate(ops::FreshSymbols& symbols, const graph::Terms& variables,
                           FunctionRef<graph::Terms(const graph::Terms&)> body);

}  // namespace ingot::gradient
