// Instruction selection: recognizes the nodes that the device supports. One function both answers `supports`
// and reads a node for the compiler, so the two cannot disagree.
#pragma once

#include <variant>

#include "compiler/layer.hpp"
#include "ingot/graph_view.hpp"

namespace npu {

/// A `conv` or a `matmul` of bytes and constant weights.
struct Product {
  ingot::ValueView input, weights;
  WindowAxis down{}, across{};
  Word top = 0, left = 0;
  /// Whether the product pads its input with zeros on any side.
  bool is_padded = false;
};

/// A `pad` of an image of bytes. It is how a convolution is padded with a zero point.
struct Padding {
  ingot::ValueView input;
  Word top, left, fill;
};

/// A step of the vector unit. One operand may be a constant row. A `cast` has its operand on both sides.
struct Arithmetic {
  Operation operation;
  ingot::ValueView left, right;
  Requantization requant{};
};

using Operator = std::variant<Product, Padding, Arithmetic>;

/// Returns nullopt if the device cannot compute the node exactly as Ingot defines it.
std::optional<Operator> recognize(const ingot::NodeView& node);

}  // namespace npu
