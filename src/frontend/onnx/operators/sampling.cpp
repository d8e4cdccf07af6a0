// Operators that read an image at coordinates which are data.
#include "frontend/lowerings/image/interpolation.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::onnx {
namespace {

Term grid_sample(Node& node) {
  const auto filter = read_choice<Filter>(node, "mode",
                                          {{"linear", Filter::linear},
                                           {"bilinear", Filter::linear},
                                           {"nearest", Filter::nearest},
                                           {"cubic", Filter::cubic},
                                           {"bicubic", Filter::cubic}});
  const auto outside = read_choice<Outside>(
      node, "padding_mode",
      {{"zeros", Outside::zeros}, {"border", Outside::border}, {"reflection", Outside::reflection}});
  return sample_grid(node[0], node[1], {filter, outside, node.flag("align_corners")});
}

Term affine_grid(Node& node) {
  const Shape size = node.dims(node[1], dim_range);
  const std::int64_t axes = std::ssize(size) - 2;
  if (axes < 1 || node[0].rank() != 3) fail("{} does not transform an image of {}", node[0].type(), size);
  const Term theta = of_shape(ops::widened(node[0]), {node[0].dim(0), axes, axes + 1}, "theta");
  const bool aligns_corners = node.flag("align_corners");
  const auto column = [&](std::int64_t number) {
    return ops::reshape(pick(theta, 2, number), joined(joined({theta.dim(0)}, Shape(axes, 1)), {axes}));
  };
  Term grid = column(axes);
  for (const std::int64_t axis : count_from(0, axes)) {
    const Dim& extent = size[2 + axis];
    const Term twice = counting(node.builder(), extent, theta.dtype()) * 2;
    const Term coordinate =
        aligns_corners ? twice / dim_like(theta, max(extent - 1, 1)) : (twice + 1) / dim_like(theta, extent);
    grid = grid + as_axis(coordinate + -1, axis + 1, axes + 2) * column(axes - 1 - axis);
  }
  return ops::cast(grid, node[0].dtype());
}

/// Deformable convolution: samples the image at each moved tap, and multiplies that by the weights.
Term deform_conv(Node& node) {
  const Term x = ops::widened(channels_last(node[0]));
  const Shape size = read_kernel_size(node, node[1]);
  const std::int64_t axes = std::ssize(size);
  const ops::Window window = read_explicit_window(node, axes);
  const std::int64_t groups = node.integer("group", 1);
  const std::int64_t offset_groups = node.integer("offset_group", 1);
  if (groups < 1 || offset_groups < 1) fail("group and offset_group must be positive");
  const Terms tap_coordinates = mapped(count_from(0, axes), [&](std::int64_t axis) {
    return tap_reach(node.builder(), window, axis, x.dim(axis + 1), size[axis]) -
           integer_of(node.builder(), window.before[axis]);
  });
  const Shape output_size = mapped(tap_coordinates, [](Term reach) { return reach.dim(1); });
  const Dim& batch = x.dim(0);
  const Dim images = batch * offset_groups;
  const Dim points = product(size) * product(output_size);

  const Term offsets =
      ops::reshape(ops::widened(node[2]), joined(joined({images}, size), joined({axes}, output_size)));
  const Terms coordinates = mapped(count_from(0, axes), [&](std::int64_t axis) {
    Shape spaced(2 * axes, 1);
    spaced[axis] = size[axis];
    spaced[axes + axis] = output_size[axis];
    return ops::reshape(
        pick(offsets, axes + 1, axis) + ops::cast(ops::reshape(tap_coordinates[axis], spaced), x.dtype()),
        {images, points});
  });
  const Dim channels = x.dim(-1) / offset_groups;
  const Term split = ops::reshape(x, joined(part(x.shape(), 0, axes + 1), {offset_groups, channels}));
  const Term planes =
      ops::reshape(ops::move_axis(split, axes + 1, 1), joined(joined({images}, spatial_dims(x)), {channels}));
  Term columns = sample_points(planes, coordinates, {Filter::linear});
  if (const Term mask = node.optional(4))
    columns = columns * ops::reshape(ops::widened(mask), {images, points, 1});

  const Dim depth = node[1].dim(1) * product(size);
  const Dim outputs = node[1].dim(0);
  const Term product_by_group = ops::matmul(
      ops::reshape(ops::widened(node[1]), {groups, outputs / groups, depth}),
      ops::reshape(ops::transpose(columns, {0, 2, 1}), {batch, groups, depth, product(output_size)}));
  Term y = ops::reshape(product_by_group, joined({batch, outputs}, output_size));
  if (const Term bias = node.optional(3)) y = y + as_axis(ops::widened(bias), 1, y.rank());
  return ops::cast(y, node[0].dtype());
}

}  // namespace

Operators sampling_operators() {
  return {
      {"AffineGrid", 20, affine_grid},
      {"DeformConv", 19, deform_conv},
      {"GridSample", 16, grid_sample},
  };
}

}  // namespace ingot::onnx
