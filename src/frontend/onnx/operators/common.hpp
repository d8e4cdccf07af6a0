// Readers of attributes and inputs that several families of ONNX's operators share.
#pragma once

#include "frontend/lowerings/image/windows.hpp"
#include "frontend/lowerings/quantized/affine.hpp"
#include "frontend/onnx/operators.hpp"

namespace ingot::onnx {

/// Translates to a formula of the first input, computed in its arithmetic dtype and rounded once.
Translation widening(Term (*formula)(Node& node, Term x));
Translation widening(Term (*formula)(Term x));

/// Returns the value that a string attribute names in a table. The first is the default.
template <class Choice>
Choice read_choice(Node& node, std::string_view name,
                   const std::vector<std::pair<std::string_view, Choice>>& table) {
  const std::string_view chosen = node.choice(name, mapped(table, [](const auto& row) { return row.first; }));
  return std::ranges::find_if(table, [&](const auto& row) { return row.first == chosen; })->second;
}

/// Reads an attribute that names a data type, unless it is missing or "undefined".
std::optional<DType> dtype_attribute(Node& node, std::string_view name);
/// Reads an attribute that counts heads, groups or the like, and so must be positive.
std::int64_t count_attribute(Node& node, std::string_view name);
/// Reads an attribute of `count` integers that are at least `least`, which is also their default.
Integers per_axis(Node& node, std::string_view name, std::size_t count, std::int64_t least);

/// Reads the inputs from `first` on: quantized values, their scale, and an optional zero point.
Quantized read_quantized(Node& node, std::size_t first);

// These are defined in windows.cpp.
/// Returns the spatial dims of a convolution's weights, which must agree with `kernel_shape`.
Shape read_kernel_size(Node& node, Term weights);
/// Reads the attributes `strides`, `dilations` and `pads`.
ops::Window read_explicit_window(Node& node, std::size_t axes);
/// Builds the convolution that a node's attributes describe. The bias may be null.
Term convolve_node(Node& node, Term x, Term weights, Term bias);

/// Rotates the first input of a RotaryEmbedding node, whose heads may be merged. It is in attention.cpp.
Term rotate_input(Node& node, Term cosines, Term sines);

}  // namespace ingot::onnx
