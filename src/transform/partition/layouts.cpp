#include "transform/partition/layouts.hpp"

#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::partition {
namespace {

/// The steps of packing: pad to whole blocks, split the blocked axes, and transpose.
struct Packing {
  Packing(const Shape& shape, const Layout& layout) {
    Integers outer;
    Integers inner;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t block = layout.blocks[axis];
      padded.push_back(round_up(shape[axis], block));
      outer.push_back(std::ssize(split));
      split.push_back(padded.back() / block);
      if (block == 1) continue;
      inner.push_back(std::ssize(split));
      split.emplace_back(block);
    }
    permutation = joined(permuted(outer, layout.order), inner);
  }

  Shape padded;
  Shape split;
  Integers permutation;
};

}  // namespace

Layout normalized(Layout layout, const TensorType& type, std::string_view requester) {
  const Layout plain{count_from(0, std::ssize(type.shape)), Integers(type.rank(), 1)};
  if (layout.order.empty()) layout.order = plain.order;
  if (layout.blocks.empty()) layout.blocks = plain.blocks;
  const auto fits = [](std::int64_t block, const Dim& dim) {
    return block == 1 || (block > 1 && dim.is_constant());
  };
  if (!std::ranges::is_permutation(layout.order, plain.order) ||
      !std::ranges::equal(layout.blocks, type.shape, fits)) {
    fail("{} asks for the order {} and the blocks {}, which are not a valid layout of {}", requester,
         to_string(layout.order), to_string(layout.blocks), type);
  }
  return layout == plain ? Layout() : layout;
}

TensorType packed_type(const TensorType& type, const Layout& layout) {
  if (layout == Layout()) return type;
  const Packing packing(type.shape, layout);
  return {type.dtype, permuted(packing.split, packing.permutation)};
}

graph::Term to_layout(graph::Term x, const Layout& layout) {
  if (layout == Layout()) return x;
  const Packing packing(x.shape(), layout);
  Shape after;
  for (const Dim& dim : x.shape()) after.push_back(packing.padded[after.size()] - dim);
  if (packing.padded != x.shape()) x = ops::pad(x, Shape(after.size(), 0), after, ops::scalar_like(x, 0));
  return ops::transpose(ops::reshape(x, packing.split), packing.permutation);
}

graph::Term from_layout(graph::Term packed, const Shape& shape, const Layout& layout) {
  if (layout == Layout()) return packed;
  const Packing packing(shape, layout);
  const graph::Term padded =
      ops::reshape(ops::transpose(packed, inverse(packing.permutation)), packing.padded);
  return packing.padded == shape ? padded
                                 : ops::slice(padded, Index(shape.size(), 0), Index(shape.size(), 1), shape);
}

}  // namespace ingot::partition
