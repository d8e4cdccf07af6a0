// Operators that undo a window's sliding, and spread each pixel over a larger image.
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/positions.hpp"
#include "frontend/onnx/sliding.hpp"
#include "ir/ops/contraction/transposed_conv.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

/// The extent that a window spreads `extent` pixels over, before its padding is cut off.
Dim spread(const ops::Window& window, std::size_t axis, const Dim& extent, const Dim& taps) {
  return (extent - 1) * window.strides[axis] + span_of(taps, window.dilations[axis]);
}

/// The result's spatial dims. If the node asks for them, it is the window's `before` that follows from them.
Shape read_output_dims(Node& node, const Shape& extents, const Shape& size, ops::Window& window) {
  const std::size_t axes = extents.size();
  const Integers extra = per_axis(node, "output_padding", axes, 0);
  const std::string_view mode = read_auto_pad(node);
  const Shape given = to_shape(node.integers("output_shape", Integers()));
  if (!given.empty() && given.size() != axes && given.size() != axes + 2)
    fail("output_shape = {} does not fit {} spatial axes", given, axes);
  Shape dims;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    const Dim whole = spread(window, axis, extents[axis], size[axis]) + extra[axis];
    if (given.empty() && mode == "NOTSET") {
      dims.push_back(whole - window.before[axis] - window.after[axis]);
      continue;
    }
    const Dim automatic = mode == "VALID" ? whole : extents[axis] * window.strides[axis];
    dims.push_back(given.empty() ? automatic : given[given.size() - axes + axis]);
    const Dim cut = max(whole - dims.back(), 0);
    window.before[axis] = mode == "SAME_UPPER" ? cut / 2 : cut - cut / 2;
  }
  return dims;
}

Term conv_transpose(Node& node) {
  const Term x = channels_last(node[0]);
  const Shape size = read_kernel_size(node, node[1]);
  const std::int64_t axes = std::ssize(size);
  const std::int64_t groups = node.integer("group", 1);
  if (!to_integers(size) || contains(size, 0))
    fail("the kernel's size {} is not constant and positive", size);
  if (groups < 1) fail("group = {} is not positive", groups);
  ops::Window window = read_explicit_window(node, axes);
  const Shape dims = read_output_dims(node, spatial_dims(x), size, window);

  const Dim inputs = node[1].dim(0) / groups;
  const Dim outputs = node[1].dim(1);
  const Term grouped = ops::reshape(node[1], joined({groups, inputs, outputs}, size));
  const Term weights = ops::reshape(ops::transpose(grouped, joined(count_from(3, 3 + axes), {1, 0, 2})),
                                    joined(size, {inputs, groups * outputs}));
  Term y = ops::transposed_conv(x, weights, window, groups, dims);
  if (const Term bias = node.optional(2)) y = y + ops::reshape(bias, {y.dim(-1)});
  return channels_first(y);
}

Term zeros_like(Term x, Shape shape) { return ops::broadcast(ops::scalar_like(x, 0), std::move(shape)); }

Term unpool(Node& node) {
  const Term x = node[0];
  const Shape extents = spatial_dims(channels_last(x));
  const Integers size = read_pool_size(node, extents.size());
  const ops::Window window = read_explicit_window(node, extents.size());
  Shape shape = part(x.shape(), 0, 2);
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    shape.push_back(spread(window, axis, extents[axis], size[axis]) - window.before[axis] -
                    window.after[axis]);
  if (const Term given = node.optional(2)) shape = node.dims(given, dim_range);
  return ops::reshape(ops::scatter(zeros_like(x, {product(shape)}), flattened(node[1]), flattened(x), 0,
                                   nullptr, /*wraps=*/false),
                      shape);
}

Term columns_to_image(Node& node) {
  const Term x = node[0];
  const Shape extents = node.dims(node[1], dim_range);
  const Shape size = node.dims(node[2], {1, dim_range.high});
  if (x.rank() != 3 || extents.size() != size.size() || !surely_at_most(1, product(size)))
    fail("blocks of {} from {} do not make an image of {}", size, x.type(), extents);
  const Term taps = tap_positions(node.builder(), extents, size, read_explicit_window(node, size.size()));
  node.builder().require_equal(x.dim(2), taps.dim(1), "the image has another number of blocks");
  const Shape planes{x.dim(0), x.dim(1) / product(size)};
  const Shape row{taps.type().elements()};
  // One more pixel takes what falls on the padding.
  const Term sums = ops::scatter(zeros_like(x, joined(planes, {product(extents) + 1})), along(taps, 2, 3),
                                 ops::reshape(x, joined(planes, row)), 2, &ops::summing);
  return ops::reshape(ops::slice(sums, 2, 0, product(extents)), joined(planes, extents));
}

}  // namespace

Operators transposed_window_operators() {
  return {
      {"Col2Im", 18, columns_to_image},
      {"ConvTranspose", 1, conv_transpose},
      {"MaxUnpool", 9, unpool},
  };
}

}  // namespace ingot::onnx
