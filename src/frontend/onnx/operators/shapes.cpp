// Operators that put all of their input's elements into another shape.
#include "frontend/onnx/operators.hpp"
#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

/// Fills in a shape's 0 and -1. A symbolic dim stands for itself: that is what an exporter means by it, and
/// were it to turn out a 0 that should copy, the elements would not fill the result.
Shape complete_shape(Term x, Shape shape, bool zero_copies) {
  for (std::size_t axis = 0; zero_copies && axis < shape.size(); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.dim(normalize_axis(axis, x.rank()));
  }
  if (std::ranges::count(shape, -1) > 1) fail("the shape {} has more than one -1", shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    const Dim others = -product(shape);
    if (others == 0) fail("the -1 in {} could stand for any dim", shape);
    const Dim elements = x.type().elements();
    const Dim exact = elements / others;
    *open = exact * others == elements ? exact : elements / max(others, 1);
  }
  return shape;
}

/// The same, as arithmetic on a shape whose 0 and -1 only a run can find.
Term complete_shape(Term x, Term shape, bool zero_copies) {
  graph::Builder& builder = x.builder();
  const auto number = [&](const Dim& value) { return ops::scalar_of(builder, value, DType::i64); };
  if (shape.rank() != 1 || !ops::is_small(shape.shape()))
    fail("a tensor of type {} is not a shape", shape.type());
  if (zero_copies) {
    Shape copied = x.shape();
    copied.resize(shape.dim(0).value(), 0);
    shape = ops::select(ops::equal(shape, number(0)), ops::dims(builder, {DType::i64, shape.shape()}, copied),
                        shape);
  }
  const Term is_open = ops::equal(shape, number(-1));
  const Term others = ops::reduce(ops::multiplying, ops::select(is_open, number(1), shape), {0});
  return ops::select(is_open, number(x.type().elements()) / ops::maximum(others, number(1)), shape);
}

Term reshape(Node& node) {
  const Term x = node[0];
  const bool zero_copies = !node.flag("allowzero");
  if (const auto shape = known_dims(node[1])) return ops::reshape(x, complete_shape(x, *shape, zero_copies));
  return ops::reshape(x, node.dims(complete_shape(x, node[1], zero_copies), dim_range));
}

Term flatten(Node& node) {
  const Term x = node[0];
  const std::int64_t axis = node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(x, 1);
  return ops::reshape(x, {product(part(x.shape(), 0, axis)), product(part(x.shape(), axis, x.rank()))});
}

Term squeeze(Node& node) {
  const Term x = node[0];
  const auto axes = node.axes(1, x.rank());
  Shape kept;
  for (const std::int64_t axis : count_from(0, x.rank())) {
    const Dim& dim = x.dim(axis);
    if (axes ? contains(*axes, axis) : dim == 1) {
      node.builder().require_equal(dim, 1, fmt::format("axis {} of {} is not 1", axis, x.type()));
      continue;
    }
    kept.push_back(dim);
    if (axes) continue;
    node.builder().require_at_most(
        1, max(dim - 1, 1 - dim),
        fmt::format("without axes, the rank depends on whether {} is 1; fix that dim when compiling", dim));
  }
  return ops::reshape(x, kept);
}

Term unsqueeze(Node& node) {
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
  const std::string fault = fmt::format("{} does not broadcast with {}", x.type(), wanted);
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    const Dim& dim = wanted[axis];
    node.builder().require_equal((dim - 1) * (dim - shape[shape.size() - wanted.size() + axis]), 0, fault);
  }
  return ops::broadcast(x, shape);
}

/// Broadcasts along a new axis in front of each that repeats, and merges the two.
Term tile(Node& node) {
  const Term x = node[0];
  const Dims repeats = node.dims(node[1], dim_range);
  if (std::ssize(repeats) != x.rank()) fail("it has {} repeats for {}", repeats.size(), x.type());
  Shape spaced;
  Shape repeated;
  Shape merged;
  for (const std::int64_t axis : count_from(0, x.rank())) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    merged.push_back(repeats[axis] * x.dim(axis));
  }
  return ops::reshape(ops::broadcast(ops::reshape(x, spaced), repeated), merged);
}

/// How an image's pixels and the channels of a coarser image stand for each other.
struct PixelBlocks {
  std::int64_t side;
  /// Orders [batch, channels, y, y in block, x, x in block] as the coarser image has them.
  Integers into_depth;
};

PixelBlocks read_blocks(Node& node) {
  if (node[0].rank() != 4) fail("it takes [batch, channels, height, width], not {}", node[0].type());
  const std::int64_t side = node.integer("blocksize");
  if (side < 1) fail("blocksize = {} is not positive", side);
  const bool has_channels_outermost = node.choice("mode", {"DCR", "CRD"}) == "CRD";
  return {side, has_channels_outermost ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4}};
}

Term depth_to_space(Node& node) {
  const Term x = node[0];
  const auto [side, into_depth] = read_blocks(node);
  const Dim channels = x.dim(1) / side / side;
  const Term split =
      ops::reshape(x, permuted(Shape{x.dim(0), channels, x.dim(2), side, x.dim(3), side}, into_depth));
  return ops::reshape(ops::transpose(split, inverse(into_depth)),
                      {x.dim(0), channels, x.dim(2) * side, x.dim(3) * side});
}

Term space_to_depth(Node& node) {
  const Term x = node[0];
  const auto [side, into_depth] = read_blocks(node);
  const Dim height = x.dim(2) / side;
  const Dim width = x.dim(3) / side;
  const Term split = ops::reshape(x, {x.dim(0), x.dim(1), height, side, width, side});
  return ops::reshape(ops::transpose(split, into_depth), {x.dim(0), x.dim(1) * side * side, height, width});
}

}  // namespace

Operators shape_operators() {
  return {
      {"Concat", 4, [](Node& node) { return ops::concat(node.inputs(), node.axis(node[0])); }},
      {"DepthToSpace", 1, depth_to_space},
      {"Expand", 8, expand},
      {"Flatten", 1, flatten},
      {"Reshape", 5, reshape},
      {"SpaceToDepth", 1, space_to_depth},
      {"Squeeze", 1, squeeze},
      {"Tile", 6, tile},
      {"Transpose", 1, transpose},
      {"Unsqueeze", 1, unsqueeze},
  };
}

}  // namespace ingot::onnx
