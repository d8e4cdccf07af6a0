// The nodes that the device takes. One function both answers `supports` and reads a node for the compiler, so
// the two cannot disagree.
#pragma once

#include <variant>

#include "compiler/layer.hpp"
#include "ingot/graph_view.hpp"

namespace npu {

/// A `conv` or a `matmul` of bytes and constant weights.
struct Product {
  ingot::ValueView input, weights;
  Slide down{}, across{};
  Word top = 0, left = 0;
  /// On any side, with zeros.
  bool is_padded = false;
};

/// A `pad` of an image of bytes. It is how a convolution is padded with a zero point.
struct Padding {
  ingot::ValueView input;
  Word top, left, fill;
};

/// A step of the vector unit. One operand may be a constant row. A `cast` has the same on both sides.
struct Arithmetic {
  Operation operation;
  ingot::ValueView left, right;
  Codes codes{};
};

using Operator = std::variant<Product, Padding, Arithmetic>;

/// Nothing if the device cannot compute the node exactly as Ingot defines it.
std::optional<Operator> recognize(const ingot::NodeView& node);

}  // namespace npu
