// Operators that combine elements along axes or by their positions, or choose among them.
#include <set>

#include "frontend/lowerings/indexing/selection.hpp"
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::tflite {
namespace {

using ops::scalar_like;

using Reducer = std::function<Term(Term x, const Integers& axes)>;

Reducer reducer_of(const ops::Combiner& how) {
  return [&how](Term x, const Integers& axes) { return ops::reduce(how, x, axes); };
}

/// Reduces `x` along the axes in input 1, which may name an axis twice.
Term reduce(const Node& node, const Reducer& reducer, Term x) {
  const bool keeps_dims = node.options<schema::ReducerOptions>().keep_dims();
  if (x.rank() == 0) return x;
  std::set<std::int64_t> distinct;
  for (const std::int64_t axis : node.integers(1)) distinct.insert(normalize_axis(axis, x.rank()));
  const Integers axes(distinct.begin(), distinct.end());
  return keeps_dims ? reducer(x, axes) : drop_axes(reducer(x, axes), axes);
}

Operator reduction(const ops::Combiner& how) {
  return {[&how](const Node& node) { return reduce(node, reducer_of(how), node[0]); }};
}

/// Sums quantized values before scaling them, which is exact. The mean of values around zero has so small a
/// scale that the rounding error of a sum of dequantized values would change the result.
Operator summation(const Reducer& reducer) {
  return {[reducer](const Node& node) {
    const Term x = node[0];
    if (!node.input(0).is_quantized() || node.input(0).scales.elements() != 1)
      return reduce(node, reducer, x);
    const Term steps = ops::dequantize(x.operand(0), scalar_like(x, 1), x.operand(2));
    return reduce(node, reducer, steps) * x.operand(1);
  }};
}

Operator arg_extreme(const ops::Combiner& how) {
  return {[&how](const Node& node) {
    const Term x = node.stored(0);
    const std::int64_t axis = node.axis(1, x.rank());
    return drop_axes(position_of_extreme(x, how, axis), {axis});
  }};
}

Term cumulative_sum(const Node& node) {
  const auto options = node.options<schema::CumsumOptions>();
  const Term x = node[0];
  return for_axis(node.symbols(), node[1], x.rank(), x.rank(), [&](std::int64_t axis) {
    return scan(x, ops::summing, {axis, options.exclusive(), options.reverse()});
  });
}

Terms last_axis_top_k(const Node& node) {
  const Term x = node[0];
  return top_k(x, normalize_axis(-1, x.rank()), read_dim(node.symbols(), node.stored(1)),
               /*descending=*/true);
}

Terms distinct_values(const Node& node) {
  const Unique found = unique(node.symbols(), flattened(node[0]), 0, /*is_sorted=*/false);
  return {found.values, found.inverse};
}

Term scatter_nd(const Node& node) {
  const Term updates = node[1];
  const Term blank = zeros(node.builder(), updates.dtype(), node.dims(2));
  return scatter_points(blank, node[0], updates, Scattering::sum, /*wraps=*/false);
}

Term sparse_to_dense(const Node& node) {
  const Term blank = ops::broadcast(as_scalar(node[3]), node.dims(1));
  const Term points = node[0].rank() < 2 ? along(node[0], 0, 2) : node[0];
  return scatter_points(blank, points, ops::broadcast(node[2], {points.dim(0)}), Scattering::replace,
                        /*wraps=*/false);
}

/// A segment reduction: input 1 assigns each item of input 0 to a segment. Items with a negative segment id
/// go to an extra segment, which is dropped.
Term combine_segments(const Node& node, const ops::Combiner& how, double identity, const Dim& count) {
  const Term x = node[0];
  const Term ids = ops::cast(node[1], DType::i64);
  if (ids.rank() > x.rank()) fail("{} are not segments of {}", ids.type(), x.type());
  const Shape item = part(x.shape(), ids.rank(), x.rank());
  const Term rows = ops::reshape(x, {ids.type().elements(), product(item)});
  // Row 0 is the extra segment, so segment `i` is row `i + 1`.
  const Term target_rows = along(ops::relu(ids + 1), 0, 2);
  const Term blank = ops::broadcast(scalar_like(x, identity), {count + 1, product(item)});
  return ops::reshape(ops::slice(ops::scatter(blank, target_rows, rows, 0, &how), 0, 1, count),
                      joined({count}, item));
}

Term sum_sorted_segments(const Node& node) {
  const Term ids = of_rank(node[1], 1);
  const Term count = ops::relu(ops::reduce(ops::maximizing, ids, {0}) + 1);
  return combine_segments(node, ops::summing, 0, product(dims_in(node.symbols(), count, dim_range)));
}

Operator unsorted_segments(const ops::Combiner& how, double (*identity)(DType)) {
  return {[&how, identity](const Node& node) {
    return combine_segments(node, how, identity(node[0].dtype()), product(node.dims(2)));
  }};
}

/// Non-maximum suppression. The inputs are (boxes, scores, most boxes, IoU threshold, score threshold). The
/// outputs are the chosen boxes' indices, padded with zeros to the maximum number of boxes, and their count.
Terms suppress(const Node& node) {
  const Dim max_boxes = product(node.dims(2));
  // The threshold is lowered to about the next f32 below, because TFLite drops a box whose overlap equals the
  // threshold, whereas the lowering keeps such a box.
  const Term threshold = node[3] * (1 - 0x1p-24) - std::numeric_limits<float>::min();
  const Suppression limits{integer_of(node.builder(), max_boxes), as_scalar(threshold), as_scalar(node[4])};
  const Term chosen = non_max_suppression(node.symbols(), ops::with_rank(of_rank(node[0], 2), 3),
                                          ops::with_rank(of_rank(node[1], 1), 3), limits);
  const Term box_indices = flattened(ops::slice(chosen, 1, 2, 1));
  return {ops::placed(box_indices, 0, 0, max_boxes), integer_of(node.builder(), chosen.dim(0))};
}

/// Version 5 also returns the chosen boxes' scores.
Terms suppress_with_scores(const Node& node) {
  if (ops::splat_value(as_scalar(node[5])) != 0) fail("soft suppression is not supported");
  const Terms chosen = suppress(node);
  const Term is_chosen = ops::less(positions_along(chosen[0], 0), chosen[1]);
  const Term scores = ops::placed(node[1], 0, 0, node[1].dim(0) + 1);
  return {chosen[0], keep(is_chosen, ops::gather(scores, chosen[0], 0), 0), chosen[1]};
}

}  // namespace

Operators selection_operators() {
  using enum BuiltinOperator;
  return {
      {ARG_MAX, arg_extreme(ops::maximizing)},
      {ARG_MIN, arg_extreme(ops::minimizing)},
      {CUMSUM, {cumulative_sum}},
      {MEAN, summation(ops::mean)},
      {NON_MAX_SUPPRESSION_V4, {suppress}},
      {NON_MAX_SUPPRESSION_V5, {suppress_with_scores}},
      {REDUCE_ALL, reduction(ops::minimizing)},
      {REDUCE_ANY, reduction(ops::maximizing)},
      {REDUCE_MAX, reduction(ops::maximizing)},
      {REDUCE_MIN, reduction(ops::minimizing)},
      {REDUCE_PROD, reduction(ops::multiplying)},
      {SCATTER_ND, {scatter_nd}},
      {SEGMENT_SUM, {sum_sorted_segments}},
      {SPARSE_TO_DENSE, {sparse_to_dense}},
      {SUM, summation(reducer_of(ops::summing))},
      {TOPK_V2, {last_axis_top_k}},
      {UNIQUE, {distinct_values}},
      {UNSORTED_SEGMENT_MAX, unsorted_segments(ops::maximizing, lowest_value)},
      {UNSORTED_SEGMENT_MIN, unsorted_segments(ops::minimizing, highest_value)},
      {UNSORTED_SEGMENT_PROD, unsorted_segments(ops::multiplying, [](DType) { return 1.0; })},
      {UNSORTED_SEGMENT_SUM, unsorted_segments(ops::summing, [](DType) { return 0.0; })},
      {WHERE, {[](const Node& node) { return swap_last_axes(nonzero(node.symbols(), node.stored(0))); }}},
  };
}

}  // namespace ingot::tflite
