// The gradient of `align_boxes` (RoIAlign), found by writing the same function in differentiable operators.
// Bilinear weights are separable and non-negative, so averages and maxima can be taken one axis at a time.
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/irregular/boxes.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

/// The pixels on either side of each sample along one axis, and their weights. Both are [boxes, bins, taps].
struct Taps {
  Term pixels;
  Term weights;
};

Taps bilinear_taps(const AlignBoxes& alignment, Term boxes, std::int64_t axis, const Dim& extent) {
  graph::Builder& builder = boxes.builder();
  const auto real = [&](const Dim& dim) { return scalar_of(builder, dim, boxes.dtype()); };
  const auto ramp = [&](const Dim& count) { return cast(iota(builder, count), boxes.dtype()); };
  const auto coordinate = [&](std::int64_t i) {
    return reshape(slice(boxes, 1, i, 1), {boxes.dim(0), 1, 1});
  };
  const std::int64_t bins = alignment.size[axis];
  // `axis` is 0 for y and 1 for x. A box is (x1, y1, x2, y2), so the axis runs from coordinate `1 - axis` to
  // `3 - axis`.
  const Term bin = (coordinate(3 - axis) - coordinate(1 - axis)) / real(bins);
  const Term start = coordinate(1 - axis) + reshape(ramp(bins), {bins, 1}) * bin;

  const bool adapts = alignment.samples == 0;
  const Term count = adapts ? relu(ceil(bin)) : real(alignment.samples);
  const Term divisor = maximum(count, real(1));
  const Term spacing = bin / divisor;
  // Adaptive samples are over half a pixel apart, so these cover the image, and one position on either side.
  const Term sample_indices =
      adapts ? relu(floor((-1 - start) / maximum(spacing, real(1) * 0.5)) - 1) + ramp(2 * extent + 8)
             : ramp(alignment.samples);
  // Past its last sample a bin repeats that sample, which does not change a maximum.
  const Term point = start + (minimum(sample_indices, count - 1) + 0.5) * spacing;
  const Term exists = alignment.takes_maximum ? less(real(0), count) : less(sample_indices, count);
  const Term contributes =
      bit_and(exists, bit_and(less_equal(real(-1), point), less_equal(point, real(extent))));

  const Term inside = minimum(masked(less(real(0), point), point), real(extent - 1));
  const Term low = floor(inside);
  const Term share = alignment.takes_maximum ? real(1) : 1 / divisor;
  return {
      cast(concat({low, minimum(low + 1, real(extent - 1))}, 2), DType::i64),
      concat({masked(contributes, (low + 1 - inside) * share), masked(contributes, (inside - low) * share)},
             2)};
}

/// Pools along one axis: [boxes, pixels, rest] becomes [boxes, bins, rest].
Term pool_axis(Term x, const Taps& taps, bool takes_maximum) {
  const Shape& shape = taps.pixels.shape();
  if (!takes_maximum) {
    const Term nothing = zeros(x, {shape[0], shape[1], x.dim(1)});
    return matmul(scatter(nothing, taps.pixels, taps.weights, 2, &summing), x);
  }
  const Shape column = joined(shape, {1});
  const Term weighted = gather_points(x, reshape(taps.pixels, column), 1) * reshape(taps.weights, column);
  return reshape(reduce(maximizing, weighted, {2}), {shape[0], shape[1], x.dim(2)});
}

}  // namespace

Terms AlignBoxes::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  return pull_back(operands, adjoint, [&](const Terms& x) {
    const Term boxes = reshape(x[1], {x[2].dim(0), 4});
    Term images = gather(widened(x[0]), cast(x[2], DType::i64), 0);
    for (const std::int64_t axis : {0, 1}) {
      const Shape shape = images.shape();
      const Term rows = reshape(images, {shape[0], shape[1], shape[2] * shape[3]});
      const Term pooled = pool_axis(rows, bilinear_taps(*this, boxes, axis, shape[1]), takes_maximum);
      images = move_axis(reshape(pooled, {shape[0], size[axis], shape[2], shape[3]}), 1, 2);
    }
    return cast(images, x[0].dtype());
  });
}

}  // namespace ingot::ops
