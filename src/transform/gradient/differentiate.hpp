// Reverse-mode automatic differentiation of Graph IR, by source transformation, before lowering.
//
//   before:  f(x, w) = sum(x * w)
//   after:   f(x, w) = (sum(x * w), broadcast(1) * x)      with wrt = {"w"}
#pragma once

#include "ir/ops/control.hpp"

namespace ingot::gradient {

/// Returns a function of the same inputs. Its outputs are output number `of`, which must be one float, then
/// the gradient of that output for each input named in `wrt`, and then the other outputs. A gradient has the
/// type of its input.
graph::Function differentiate(const graph::Function& function, const std::vector<std::string>& wrt,
                              std::size_t of = 0);

/// Differentiates in the middle of a function that is being built. Builds `body` on `variables`, and returns
/// its first result, the gradients of that result, and its other results. The body may use any enclosing
/// value or symbol, which counts as a constant. If a gradient passes through a function from outside the
/// body, that function must be the result of a `closure`.
graph::Terms differentiate(ops::FreshSymbols& symbols, const graph::Terms& variables,
                           FunctionRef<graph::Terms(const graph::Terms&)> body);

}  // namespace ingot::gradient
