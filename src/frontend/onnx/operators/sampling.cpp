// Operators that read an image at coordinates which are data.
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/positions.hpp"
#include "frontend/onnx/sliding.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

struct Sampling {
  /// Along each axis: 1 for the nearest pixel, 2 for linear and 4 for cubic interpolation.
  std::int64_t taps;
  std::string_view padding = "zeros";
  /// Whether the mirrors of "reflection" stand in the middle of the outermost pixels.
  bool aligns_corners = false;
};

Term reflect(Term pixel, const Dim& extent, bool aligns_corners) {
  const Term period = dim_like(pixel, max(aligns_corners ? 2 * extent - 2 : 2 * extent, 1));
  const Term phase = pixel - ops::floor(pixel / period) * period;
  return ops::minimum(phase, period - phase + (aligns_corners ? 0 : -1));
}

/// The values of `x`, [batch, spatial..., channels], at coordinates that are [batch, points] for each spatial
/// axis. The result is [batch, points, channels].
Term sample(Term x, const Terms& coordinates, const Sampling& sampling) {
  graph::Builder& builder = x.builder();
  const Shape extents = spatial_dims(x);
  const std::int64_t axes = std::ssize(extents);
  const Shape points = coordinates[0].shape();
  // These are [batch, taps..., points].
  Term position = along(ops::iota(builder, x.dim(0)), 0, axes + 2);
  Term weight = ops::scalar_like(x, 1);
  Term is_inside = ops::scalar_of(builder, 1, DType::boolean);
  for (const std::int64_t axis : count_from(0, axes)) {
    const Term coordinate =
        ops::reshape(coordinates[axis], joined(joined({points[0]}, Shape(axes, 1)), {points[1]}));
    Term pixel = ops::round(coordinate);
    if (sampling.taps > 1) {
      const Term tap = along(counting(builder, sampling.taps, coordinate.dtype()), axis + 1, axes + 2);
      pixel = ops::floor(coordinate) + tap - dim_like(tap, sampling.taps / 2 - 1);
      const Term distance = ops::absolute(pixel - coordinate);
      weight =
          weight *
          ops::cast(sampling.taps == 2 ? linear_weight(distance) : cubic_weight(distance, -0.75), x.dtype());
    }
    if (sampling.padding == "reflection") pixel = reflect(pixel, extents[axis], sampling.aligns_corners);
    const Term nearest = nearest_position(pixel, extents[axis]);
    position = position * dim_like(position, extents[axis]) + nearest;
    if (sampling.padding == "zeros")
      is_inside = ops::bit_and(is_inside, ops::equal(ops::cast(nearest, pixel.dtype()), pixel));
  }
  const auto per_channel = [](Term y) { return ops::reshape(y, joined(y.shape(), {1})); };
  const Term values = ops::gather(ops::reshape(x, {x.dim(0) * product(extents), x.dim(-1)}), position, 0);
  const Term terms =
      ops::select(per_channel(is_inside), values * per_channel(weight), ops::scalar_like(x, 0));
  return ops::reshape(ops::reduce(ops::summing, terms, count_from(1, axes + 1)), joined(points, {x.dim(-1)}));
}

Term grid_sample(Node& node) {
  const Term x = channels_last(node[0]);
  const Term grid = widened(node[1]);
  const Shape extents = spatial_dims(x);
  const std::int64_t axes = std::ssize(extents);
  if (grid.rank() != x.rank())
    fail("a grid of type {} does not fit the input {}", grid.type(), node[0].type());
  const std::string_view mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::map<std::string_view, std::int64_t> taps{
      {"nearest", 1}, {"linear", 2}, {"bilinear", 2}, {"cubic", 4}, {"bicubic", 4}};
  const Sampling sampling{taps.at(mode), node.choice("padding_mode", {"zeros", "border", "reflection"}),
                          node.flag("align_corners")};

  // A grid goes from -1 to 1, and names the innermost axis first.
  const Term points = ops::reshape(grid, {x.dim(0), product(spatial_dims(grid)), axes});
  const Terms coordinates = mapped(count_from(0, axes), [&](std::int64_t axis) {
    const Term fraction = (pick(points, 2, axes - 1 - axis) + 1) * 0.5;
    return sampling.aligns_corners ? fraction * dim_like(grid, extents[axis] - 1)
                                   : fraction * dim_like(grid, extents[axis]) + -0.5;
  });
  const DType wide = is_float(x.dtype()) || sampling.taps == 1 ? arithmetic_dtype(x.dtype()) : DType::f64;
  const Term y = ops::cast(sample(ops::cast(x, wide), coordinates, sampling), x.dtype());
  return channels_first(ops::reshape(y, joined(part(grid.shape(), 0, axes + 1), {x.dim(-1)})));
}

Term affine_grid(Node& node) {
  const Term theta = widened(node[0]);
  const Shape size = node.dims(node[1], dim_range);
  const std::int64_t axes = std::ssize(size) - 2;
  if (axes < 1 || theta.rank() != 3) fail("{} does not transform an image of {}", theta.type(), size);
  node.builder().require_equal(theta.dim(1), axes, "theta needs a row for each spatial axis");
  node.builder().require_equal(theta.dim(2), axes + 1,
                               "theta needs a column for each spatial axis, and one more");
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
    grid = grid + along(coordinate + -1, axis + 1, axes + 2) * column(axes - 1 - axis);
  }
  return ops::cast(grid, node[0].dtype());
}

/// Samples the image where each tap has moved to, and multiplies those columns by the weights.
Term deform_conv(Node& node) {
  const Term x = widened(channels_last(node[0]));
  const Shape size = read_kernel_size(node, node[1]);
  const std::int64_t axes = std::ssize(size);
  const ops::Window window = read_explicit_window(node, axes);
  const std::int64_t groups = node.integer("group", 1);
  const std::int64_t fields = node.integer("offset_group", 1);
  if (groups < 1 || fields < 1) fail("group and offset_group must be positive");
  const Terms reaches = mapped(count_from(0, axes), [&](std::int64_t axis) {
    return tap_reach(node.builder(), window, axis, x.dim(axis + 1), size[axis]) -
           integer_of(node.builder(), window.before[axis]);
  });
  const Shape stops = mapped(reaches, [](Term reach) { return reach.dim(1); });
  const Dim& batch = x.dim(0);
  const Dim images = batch * fields;
  const Dim points = product(size) * product(stops);

  const Term offsets = ops::reshape(widened(node[2]), joined(joined({images}, size), joined({axes}, stops)));
  const Terms coordinates = mapped(count_from(0, axes), [&](std::int64_t axis) {
    Shape spaced(2 * axes, 1);
    spaced[axis] = size[axis];
    spaced[axes + axis] = stops[axis];
    return ops::reshape(
        pick(offsets, axes + 1, axis) + ops::cast(ops::reshape(reaches[axis], spaced), x.dtype()),
        {images, points});
  });
  const Dim channels = x.dim(-1) / fields;
  const Term split = ops::reshape(x, joined(part(x.shape(), 0, axes + 1), {fields, channels}));
  const Term planes =
      ops::reshape(ops::move_axis(split, axes + 1, 1), joined(joined({images}, spatial_dims(x)), {channels}));
  Term columns = sample(planes, coordinates, {2});
  if (const Term mask = node.optional(4))
    columns = columns * ops::reshape(widened(mask), {images, points, 1});

  const Dim depth = node[1].dim(1) * product(size);
  const Dim outputs = node[1].dim(0);
  const Term product_by_group =
      ops::matmul(ops::reshape(widened(node[1]), {groups, outputs / groups, depth}),
                  ops::reshape(ops::transpose(columns, {0, 2, 1}), {batch, groups, depth, product(stops)}));
  Term y = ops::reshape(product_by_group, joined({batch, outputs}, stops));
  if (const Term bias = node.optional(3)) y = y + along(widened(bias), 1, y.rank());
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
