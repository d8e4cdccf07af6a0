// Operators that put all of their input's elements into another shape.
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/broadcasting.hpp"

namespace ingot::onnx {
namespace {

Term reshape(Node& node) {
  return reshape_inferring(node.symbols(), node[0], node[1], !node.flag("allowzero"));
}

Term flatten(Node& node) {
  const Term x = node[0];
  const std::int64_t axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x, 1);
  return ops::reshape(x, {product(part(x.shape(), 0, axis)), product(part(x.shape(), axis, x.rank()))});
}

Term insert_axes(Node& node) {
  const Term x = node[0];
  const Dim added = node.has("axes") ? std::ssize(node.integers("axes")) : node[1].type().elements();
  Integers axes = node.axes(1, x.rank() + added.constant().value_or(0)).value();
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const std::int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return ops::reshape(x, shape);
}

Term transpose(Node& node) {
  Integers reversed = count_from(0, node[0].rank());
  std::ranges::reverse(reversed);
  return ops::transpose(node[0], node.integers("perm", reversed));
}

Term expand(Node& node) {
  const Term x = node[0];
  const Shape wanted = node.dims(node[1], dim_range);
  const Shape shape = ops::broadcast_shapes(x.shape(), wanted);
  const std::string mismatch = fmt::format("{} does not broadcast with {}", x.type(), wanted);
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    const Dim& dim = wanted[axis];
    node.builder().require_equal((dim - 1) * (dim - shape[shape.size() - wanted.size() + axis]), 0, mismatch);
  }
  return ops::broadcast(x, shape);
}

PixelBlocks read_blocks(Node& node) {
  return {node.integer("blocksize"), node.choice("mode", {"DCR", "CRD"}) == "CRD"};
}

}  // namespace

Operators shape_operators() {
  return {
      {"Concat", 4, [](Node& node) { return ops::concat(node.inputs(), node.axis(node[0])); }},
      {"DepthToSpace", 1, [](Node& node) { return depth_to_space(node[0], read_blocks(node)); }},
      {"Expand", 8, expand},
      {"Flatten", 1, flatten},
      {"Reshape", 5, reshape},
      {"SpaceToDepth", 1, [](Node& node) { return space_to_depth(node[0], read_blocks(node)); }},
      {"Squeeze", 1, [](Node& node) { return squeeze(node[0], node.axes(1, node[0].rank())); }},
      {"Tile", 6, [](Node& node) { return tile(node[0], node.dims(node[1], dim_range)); }},
      {"Transpose", 1, transpose},
      {"Unsqueeze", 1, insert_axes},
  };
}

}  // namespace ingot::onnx
