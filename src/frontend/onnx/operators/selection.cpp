// Operators whose results have as many elements as the data decides.
#include "ir/ops/irregular/selection.hpp"
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/positions.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

Terms top_k(Node& node) {
  const Term x = node[0];
  const std::int64_t axis = node.axis(x, -1);
  const Dim count = node.opset() < 10 ? node.integer("k") : read_dim(node, node[1]);
  node.disregard({"sorted"});  // without it any order will do
  const Term positions = ops::argsort(x, axis, count, node.flag("largest", true));
  return {ops::gather_along(x, positions, axis), positions};
}

Term compress(Node& node) {
  const Term x = node.has("axis") ? node[0] : flattened(node[0]);
  return ops::gather(x, true_positions(node, node[1]), node.axis(x, 0));
}

/// The positions of a matrix's rows in lexicographic order: a stable sort by each column, from the last.
Term sort_rows(Node& node, Term rows) {
  const Dim& count = rows.dim(0);
  const Dim& columns = rows.dim(1);
  if (columns == 1) return ops::argsort(flattened(rows), 0, count);
  const Terms start{ops::scalar_of(node.builder(), 1, DType::boolean), ops::iota(node.builder(), count)};
  return ops::loop(node.symbols(), columns, start, [&](const Dim& turn, const Terms& carried) {
    const Term keys = ops::gather(pick(rows, 1, columns - 1 - turn), carried[1], 0);
    return Terms{carried[0], ops::gather(carried[1], ops::argsort(keys, 0, count), 0)};
  })[1];
}

/// Whether each row differs from the one before it. All NaNs count as one value.
Term starts_run(Term rows) {
  const Term step = ops::iota(rows.builder(), rows.dim(0));
  const Term previous = ops::gather(rows, ops::relu(step + -1), 0);
  const Term has_number = ops::bit_or(ops::equal(rows, rows), ops::equal(previous, previous));
  const Term differs = ops::bit_and(ops::bit_not(ops::equal(rows, previous)), has_number);
  return ops::bit_or(flattened(ops::reduce(ops::maximizing, differs, {1})),
                     ops::equal(step, ops::scalar_like(step, 0)));
}

/// The vector that has `values[i]` at `permutation[i]`.
Term unpermuted(Term values, Term permutation) { return ops::scatter(values, permutation, values, 0); }

/// Sorts, so that equal slices form runs. The sort is stable, so a run starts with its first occurrence.
Terms unique(Node& node) {
  const Term x = node.has("axis") ? node[0] : flattened(node[0]);
  const std::int64_t axis = node.axis(x, 0);
  const Term slices = ops::move_axis(x, axis, 0);
  const Term rows = ops::reshape(slices, {x.dim(axis), product(part(slices.shape(), 1, x.rank()))});
  const Term order = sort_rows(node, rows);
  const Term is_start = starts_run(ops::gather(rows, order, 0));
  const Term starts = true_positions(node, is_start);

  Term firsts = ops::gather(order, starts, 0);
  Term counts = ops::pad(starts, {-1}, {1}, dim_like(starts, x.dim(axis))) - starts;
  Term runs = unpermuted(ops::cumulate(ops::summing, ops::cast(is_start, DType::i64), 0) + -1, order);
  if (!node.flag("sorted", true)) {
    const Term by_appearance = ops::argsort(firsts, 0, firsts.dim(0));
    runs = ops::gather(unpermuted(ops::iota(node.builder(), firsts.dim(0)), by_appearance), runs, 0);
    firsts = ops::gather(firsts, by_appearance, 0);
    counts = ops::gather(counts, by_appearance, 0);
  }
  return {ops::gather(x, firsts, axis), firsts, runs, counts};
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", 9, compress},
      {"NonZero", 9, [](Node& node) { return true_coordinates(node, ops::cast(node[0], DType::boolean)); }},
      {"TopK", 1, top_k},
      {"Unique", 11, unique},
  };
}

}  // namespace ingot::onnx
