// Operators that combine elements along axes or by their positions, or choose among them.
#include <set>

#include "frontend/tflite/operators.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::tflite {
namespace {

using namespace formulas;

using ops::scalar_like;

/// Reduces `x` along the axes in input 1, which may name an axis twice.
Term reduce(const Node& node, std::string_view name, Term x) {
  const bool keeps_dims = node.options<schema::ReducerOptions>().keep_dims();
  if (x.rank() == 0) return x;
  std::set<std::int64_t> axes;
  for (const std::int64_t axis : node.integers(1)) axes.insert(normalize_axis(axis, x.rank()));
  return node.lower(name, {x, node.list({axes.begin(), axes.end()})},
                    {{"keepdims", keeps_dims}, {"noop_with_empty_axes", 1}});
}

Operator reduction(std::string_view name) {
  return {[name](const Node& node) { return reduce(node, name, node[0]); }};
}

/// Sums quantized values before scaling them, which is exact. The mean of values around zero has so small a
/// scale that the rounding error of a sum of dequantized values would change the result.
Operator summation(std::string_view name) {
  return {[name](const Node& node) {
    const Term x = node[0];
    if (!node.input(0).is_quantized() || node.input(0).scales.elements() != 1) return reduce(node, name, x);
    const Term steps = ops::dequantize(x.operand(0), scalar_like(x, 1), x.operand(2));
    return reduce(node, name, steps) * x.operand(1);
  }};
}

Operator position_of_extreme(std::string_view name) {
  return {[name](const Node& node) {
    const Term x = node.stored(0);
    return node.lower(name, {x}, {{"axis", node.axis(1, x.rank())}, {"keepdims", 0}});
  }};
}

Term cumulative_sum(const Node& node) {
  const auto options = node.options<schema::CumsumOptions>();
  return node.lower("CumSum", {node[0], as_scalar(node[1])},
                    {{"exclusive", options.exclusive()}, {"reverse", options.reverse()}});
}

Terms top_k(const Node& node) {
  return node.translator().lowerings.apply("TopK", {node[0], node.list(node.dims(1))}, {}, 2);
}

Terms unique(const Node& node) {
  const Terms all = node.translator().lowerings.apply("Unique", {node[0]}, {{"sorted", 0}}, 3);
  return {all[0], all[2]};
}

/// Returns `points` with a bounds check on each coordinate, since the shared scatter would count a negative
/// one from the end.
Term checked_points(Term points, const Shape& shape) {
  const std::int64_t axes = points.rank() > 0 ? points.dim(-1).constant().value_or(0) : 0;
  if (axes == 0 || axes > std::ssize(shape)) return points;
  const std::int64_t last = points.rank() - 1;
  const auto checked = [&](std::int64_t axis) {
    return ops::gather(ops::iota(points.builder(), shape[axis]), ops::slice(points, last, axis, 1), 0,
                       /*wraps=*/false);
  };
  return ops::concat(mapped(count_from(0, axes), checked), last);
}

Term scatter_points(const Node& node) {
  const Term updates = node[1];
  const Term blank = zeros(node.builder(), updates.dtype(), node.dims(2));
  return node.lower("ScatterND", {blank, checked_points(node[0], blank.shape()), updates},
                    {{"reduction", "add"}});
}

Term sparse_to_dense(const Node& node) {
  const Term blank = ops::broadcast(as_scalar(node[3]), node.dims(1));
  const Term points = node[0].rank() < 2 ? along(node[0], 0, 2) : node[0];
  return node.lower("ScatterND",
                    {blank, checked_points(points, blank.shape()), ops::broadcast(node[2], {points.dim(0)})});
}

/// A segment reduction: input 1 assigns each item of input 0 to a segment. Items with a negative segment id
/// go to an extra segment, which is dropped.
Term combine_segments(const Node& node, const ops::Combiner& how, double identity, const Dim& count) {
  const Term x = node[0];
  const Term ids = ops::cast(node[1], DType::i64);
  if (ids.rank() > x.rank()) fail("{} are not segments of {}", ids.type(), x.type());
  const Shape item = part(x.shape(), ids.rank(), x.rank());
  const Term rows = ops::reshape(x, {ids.type().elements(), product(item)});
  const Term places = along(ops::relu(ids + 1), 0, 2);
  const Term blank = ops::broadcast(scalar_like(x, identity), {count + 1, product(item)});
  return ops::reshape(ops::slice(ops::scatter(blank, places, rows, 0, &how), 0, 1, count),
                      joined({count}, item));
}

Term sum_sorted_segments(const Node& node) {
  const Term ids = of_rank(node[1], 1);
  const Term count = ops::relu(ops::reduce(ops::maximizing, ids, {0}) + 1);
  const auto known = known_dims(count);
  return combine_segments(node, ops::summing, 0,
                          product(known ? *known : ops::read_dims(node.symbols(), count, dim_range)));
}

Operator unsorted_segments(const ops::Combiner& how, double (*identity)(DType)) {
  return {[&how, identity](const Node& node) {
    return combine_segments(node, how, identity(node[0].dtype()), product(node.dims(2)));
  }};
}

/// Non-maximum suppression. The inputs are (boxes, scores, most boxes, IoU threshold, score threshold). The
/// outputs are the chosen boxes' indices, padded with zeros to the most, and their count.
Terms suppress(const Node& node) {
  const Dim most = product(node.dims(2));
  // TFLite drops a box whose overlap is the threshold itself, and the lowering keeps it.
  const Term threshold = node[3] * (1 - 0x1p-24) - std::numeric_limits<float>::min();
  const Term chosen = node.lower(
      "NonMaxSuppression", {ops::with_rank(of_rank(node[0], 2), 3), ops::with_rank(of_rank(node[1], 1), 3),
                            node.list({most}), threshold, node[4]});
  const Term numbers = merge_from(ops::slice(chosen, 1, 2, 1), 0);
  return {ops::placed(numbers, 0, 0, most), as_scalar(node.list({chosen.dim(0)}))};
}

/// Version 5 also returns the chosen boxes' scores.
Terms suppress_with_scores(const Node& node) {
  if (ops::splat_value(as_scalar(node[5])) != 0) fail("soft suppression is not supported");
  const Terms chosen = suppress(node);
  const Term is_chosen = ops::less(positions_along(chosen[0], 0), chosen[1]);
  const Term scores = ops::placed(node[1], 0, 0, node[1].dim(0) + 1);
  return {chosen[0], keep(is_chosen, node.lower("Gather", {scores, chosen[0]}), 0), chosen[1]};
}

}  // namespace

Operators selection_operators() {
  using enum BuiltinOperator;
  return {
      {ARG_MAX, position_of_extreme("ArgMax")},
      {ARG_MIN, position_of_extreme("ArgMin")},
      {CUMSUM, {cumulative_sum}},
      {MEAN, summation("ReduceMean")},
      {NON_MAX_SUPPRESSION_V4, {suppress}},
      {NON_MAX_SUPPRESSION_V5, {suppress_with_scores}},
      {REDUCE_ALL, reduction("ReduceMin")},
      {REDUCE_ANY, reduction("ReduceMax")},
      {REDUCE_MAX, reduction("ReduceMax")},
      {REDUCE_MIN, reduction("ReduceMin")},
      {REDUCE_PROD, reduction("ReduceProd")},
      {SCATTER_ND, {scatter_points}},
      {SEGMENT_SUM, {sum_sorted_segments}},
      {SPARSE_TO_DENSE, {sparse_to_dense}},
      {SUM, summation("ReduceSum")},
      {TOPK_V2, {top_k}},
      {UNIQUE, {unique}},
      {UNSORTED_SEGMENT_MAX, unsorted_segments(ops::maximizing, lowest_value)},
      {UNSORTED_SEGMENT_MIN, unsorted_segments(ops::minimizing, highest_value)},
      {UNSORTED_SEGMENT_PROD, unsorted_segments(ops::multiplying, [](DType) { return 1.0; })},
      {UNSORTED_SEGMENT_SUM, unsorted_segments(ops::summing, [](DType) { return 0.0; })},
      {WHERE, {[](const Node& node) { return swap_last_axes(node.lower("NonZero", {node.stored(0)})); }}},
  };
}

}  // namespace ingot::tflite
