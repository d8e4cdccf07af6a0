// The operators of object detectors.
#include "frontend/lowerings/image/interpolation.hpp"
#include "frontend/lowerings/indexing/selection.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/irregular/boxes.hpp"

namespace ingot::onnx {
namespace {

Term suppress(Node& node) {
  Term boxes = of_rank(node[0], 3);
  if (node.flag("center_point_box")) {
    const Term center = ops::slice(boxes, 2, 0, 2);
    const Term radius = ops::slice(boxes, 2, 2, 2) * 0.5;
    boxes = ops::concat({center - radius, center + radius}, 2);
  }
  const auto scalar_or_zero = [&](std::size_t input, DType dtype) {
    const Term given = node.optional(input);
    return given ? as_scalar(given) : ops::scalar_of(node.builder(), 0, dtype);
  };
  const Suppression limits{.most_per_class = scalar_or_zero(2, DType::i64),
                           .overlap_threshold = scalar_or_zero(3, boxes.dtype()),
                           .score_threshold = node.has_input(4) ? as_scalar(node[4]) : Term()};
  return non_max_suppression(node.symbols(), boxes, node[1], limits);
}

Term roi_align(Node& node) {
  const Term x = channels_last(node[0]);
  Term boxes = ops::widened(node[1]) * node.real("spatial_scale", 1);
  if (boxes.rank() != 2) fail("it takes [boxes, 4], not {}", boxes.type());
  if (node.opset() >= 16 &&
      node.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel") {
    boxes = boxes + -0.5;
  } else {
    const Term start = ops::slice(boxes, 1, 0, 2);
    boxes = ops::concat({start, ops::maximum(ops::slice(boxes, 1, 2, 2), start + 1)}, 1);
  }
  const ops::AlignBoxes alignment({node.integer("output_height", 1), node.integer("output_width", 1)},
                                  std::max<std::int64_t>(node.integer("sampling_ratio", 0), 0),
                                  node.choice("mode", {"avg", "max"}) == "max");
  return channels_first(node.builder().add(alignment, {x, boxes, node[2]}));
}

/// The pixels of each bin along one side of each box.
struct Bins {
  /// [boxes, bins, taps]. A bin that is narrower than the widest repeats its last pixel.
  Term pixels;
  /// [boxes, bins]
  Term is_empty;
};

/// Cuts one side of each box into bins. It goes from pixel `first` to pixel `last`, both [boxes, 1].
Bins split_into_bins(Node& node, Term first, Term last, std::int64_t bins, const Dim& extent) {
  const Term length = ops::relu(last - first) + 1;
  const Term step = length / dim_like(length, bins);
  const Term number = counting(node.builder(), bins, step.dtype());
  const Term begin = nearest_position(first + ops::floor(number * step), extent + 1);
  const Term end = nearest_position(first + ops::ceil((number + 1) * step), extent + 1);
  const Dim taps = read_dim(node.symbols(), ops::relu(ops::reduce(ops::maximizing, end - begin, {0, 1})));
  const Term pixels =
      ops::minimum(unsqueeze(begin, -1) + ops::iota(node.builder(), taps), unsqueeze(end, -1) + -1);
  return {pixels, ops::less_equal(end, begin)};
}

Term max_roi_pool(Node& node) {
  const Term x = channels_last(node[0]);
  const Term rois = ops::widened(node[1]);
  if (x.rank() != 4 || rois.rank() != 2)
    fail("it takes images and [boxes, 5], not {} and {}", node[0].type(), rois.type());
  const Integers size = per_axis(node, "pooled_shape", 2, 1);
  // A row of `rois` is (batch index, x1, y1, x2, y2).
  const Term corners = ops::floor(rois * node.real("spatial_scale", 1) + 0.5);
  const auto column = [&](std::int64_t number) { return ops::slice(corners, 1, number, 1); };
  const Bins rows = split_into_bins(node, column(2), column(4), size[0], x.dim(1));
  const Bins columns = split_into_bins(node, column(1), column(3), size[1], x.dim(2));

  // The axes are [box, row, column, tap down, tap across].
  const Dim& boxes = rois.dim(0);
  const Term batch_index = as_axis(ops::cast(pick(rois, 1, 0), DType::i64), 0, 5);
  const Term down = ops::reshape(rows.pixels, {boxes, size[0], 1, rows.pixels.dim(2), 1});
  const Term across = ops::reshape(columns.pixels, {boxes, 1, size[1], 1, columns.pixels.dim(2)});
  const Term pixels =
      (batch_index * dim_like(batch_index, x.dim(1)) + ops::relu(down)) * dim_like(batch_index, x.dim(2)) +
      ops::relu(across);
  const Term values = ops::gather(ops::reshape(x, {x.dim(0) * x.dim(1) * x.dim(2), x.dim(3)}), pixels, 0);
  const Term maxima =
      ops::reshape(ops::reduce(ops::maximizing, values, {3, 4}), {boxes, size[0], size[1], x.dim(3)});
  const Term is_empty = ops::bit_or(ops::reshape(rows.is_empty, {boxes, size[0], 1, 1}),
                                    ops::reshape(columns.is_empty, {boxes, 1, size[1], 1}));
  return channels_first(ops::select(is_empty, ops::scalar_like(x, 0), maxima));
}

}  // namespace

Operators detection_operators() {
  return {
      {"MaxRoiPool", 1, max_roi_pool},
      {"NonMaxSuppression", 10, suppress},
      {"RoiAlign", 10, roi_align},
  };
}

}  // namespace ingot::onnx
