// What the operators that become loops have in common.
#pragma once

#include "frontend/onnx/node.hpp"

namespace ingot::onnx {

/// Item `turn` along the first axis. An empty tensor gives zeros, so that a body that never runs still has
/// types.
Term row_at(Term x, const Dim& turn);
Term reversed_rows(Term x);

/// Runs `body` exactly `count` times. It returns the next carried values and then `stacked` more, and so does
/// this.
Terms repeat(Node& node, const Dim& count, const Terms& initial, std::size_t stacked,
             FunctionRef<Terms(const Dim& turn, const Terms& carried)> body);

}  // namespace ingot::onnx
