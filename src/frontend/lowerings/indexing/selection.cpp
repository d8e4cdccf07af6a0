#include "frontend/lowerings/indexing/selection.hpp"

#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/irregular/boxes.hpp"
#include "ir/ops/irregular/selection.hpp"

namespace ingot::lowerings {
namespace {

Term scatter_mean(Term data, Term positions, Term updates, std::int64_t axis, bool wraps) {
  if (data.dtype() == DType::boolean) fail("booleans have no mean");
  const DType wide = is_float(data.dtype()) ? DType::f64 : integer_dtype(8, is_signed_integer(data.dtype()));
  const Term x = ops::cast(data, wide);
  const Term y = ops::cast(updates, wide);
  const auto sum = [&](Term start, Term rest) {
    return ops::scatter(start, positions, rest, axis, &ops::summing, wraps);
  };
  const auto ones = [](Term like) { return ops::broadcast(ops::scalar_like(like, 1), like.shape()); };
  const Term count = sum(ones(x), ones(y));
  if (is_float(wide)) return ops::cast(sum(x, y) / count, data.dtype());

  // The sum might overflow, so quotients and remainders are summed separately.
  const Term divisor = ops::gather_along(count, ops::broadcast(positions, y.shape()), axis);
  const Term remainders = sum(x - x / count * count, y - y / divisor * divisor);
  const Term carry = remainders / count;
  // Integer division truncates toward zero. This is 1 where that rounded `carry` up, and otherwise 0.
  const Term floor_correction = ops::cast(ops::less(remainders, carry * count), wide);
  return ops::cast(sum(x / count, y / divisor) + carry - floor_correction, data.dtype());
}

/// Returns the positions of a matrix's rows in lexicographic order. This is an LSD radix sort: a stable sort
/// by each column, from the last.
Term sort_rows(FreshSymbols& symbols, Term rows) {
  const Dim& count = rows.dim(0);
  const Dim& columns = rows.dim(1);
  if (columns == 1) return ops::argsort(flattened(rows), 0, count);
  const auto sort_by_column = [&](const Dim& iteration, const Terms& order) {
    const Term keys = ops::gather(pick(rows, 1, columns - 1 - iteration), order[0], 0);
    return Terms{ops::gather(order[0], ops::argsort(keys, 0, count), 0)};
  };
  return repeat(rows.builder(), symbols, columns, {ops::iota(rows.builder(), count)}, 0, sort_by_column)[0];
}

/// Whether each row differs from the one before it. All NaNs count as one value.
Term starts_run(Term rows) {
  const Term step = ops::iota(rows.builder(), rows.dim(0));
  const Term previous = ops::gather(rows, ops::relu(step + -1), 0);
  const Term has_number = ops::bit_or(ops::equal(rows, rows), ops::equal(previous, previous));
  const Term differs = ops::bit_and(ops::bit_not(ops::equal(rows, previous)), has_number);
  return ops::bit_or(flattened(ops::reduce(ops::maximizing, differs, {1})), is_equal(step, 0));
}

/// Returns the vector that has `values[i]` at `permutation[i]`.
Term unpermuted(Term values, Term permutation) { return ops::scatter(values, permutation, values, 0); }

/// Counts the true elements along the last axis, and returns the greatest count of any row.
Dim most_true(FreshSymbols& symbols, Term truths) {
  const std::int64_t most = std::min(truths.dim(-1).range().high, dim_range.high);
  if (most == 0) return 0;
  const DType counter = std::in_range<std::int32_t>(most) ? DType::i32 : DType::i64;
  Term count = ops::reduce(ops::summing, ops::cast(truths, counter), {truths.rank() - 1});
  if (count.rank() > 1) count = ops::relu(ops::reduce(ops::maximizing, flattened(count), {0}));
  return read_dim(symbols, ops::cast(count, DType::i64), {0, most});
}

/// Returns each class's boxes from the best score down. Only those above the threshold are sorted, and -1
/// fills the rest of the row.
Term ranked_boxes(FreshSymbols& symbols, Term scores, Term threshold) {
  if (!threshold) return ops::argsort(scores, 2, scores.dim(2), /*descending=*/true);
  const Term passes = ops::less(threshold, scores);
  // The count of a symbolic axis would have no bound, from which a stand-alone library sizes its workspace.
  const Dim count = scores.dim(2).is_constant() ? most_true(symbols, passes) : scores.dim(2);
  return ops::masked_argsort(scores, passes, 2, count, /*descending=*/true);
}

}  // namespace

Term scatter_elements(Term data, Term positions, Term updates, std::int64_t axis, Scattering how,
                      bool wraps) {
  if (how == Scattering::mean) return scatter_mean(data, positions, updates, axis, wraps);
  const bool is_logical = data.dtype() == DType::boolean;
  const std::map<Scattering, const ops::Combiner*> combiners{
      {Scattering::replace, nullptr},
      {Scattering::sum, is_logical ? &ops::maximizing : &ops::summing},
      {Scattering::product, is_logical ? &ops::minimizing : &ops::multiplying},
      {Scattering::max, &ops::maximizing},
      {Scattering::min, &ops::minimizing},
  };
  return ops::scatter(data, positions, updates, axis, combiners.at(how), wraps);
}

// The axes that the coordinates span are merged into one, along which whole rows are scattered.
Term scatter_points(Term data, Term points, Term updates, Scattering how, bool wraps) {
  const std::int64_t axes = points.rank() > 0 ? points.dim(-1).constant().value_or(-1) : -1;
  if (axes < 0 || axes > data.rank())
    fail("indices of type {} are not coordinates in {}", points.type(), data.type());
  const Shape spanned = part(data.shape(), 0, axes);
  const Shape row = part(data.shape(), axes, data.rank());
  const Shape batch_shape = part(points.shape(), 0, points.rank() - 1);
  updates = of_shape(updates, joined(batch_shape, row), "the updates");

  // Each point becomes a row index through a gather from a table of those indices. Unlike arithmetic on
  // strides, the gather checks each coordinate against its own axis.
  const Term row_indices = ops::reshape(ops::iota(data.builder(), product(spanned)), spanned);
  const Term rows =
      ops::reshape(ops::gather_points(row_indices, points, 0, wraps), {product(batch_shape), 1});
  const Term updated = scatter_elements(ops::reshape(data, {product(spanned), product(row)}), rows,
                                        ops::reshape(updates, {product(batch_shape), product(row)}), 0, how);
  return ops::reshape(updated, data.shape());
}

Terms top_k(Term x, std::int64_t axis, const Dim& count, bool descending) {
  const Term positions = ops::argsort(x, axis, count, descending);
  return {ops::gather_along(x, positions, axis), positions};
}

Term true_positions(FreshSymbols& symbols, Term truths) {
  if (truths.rank() != 1) fail("it takes a vector of conditions, not {}", truths.type());
  return ops::find_true(truths, most_true(symbols, truths));
}

Term nonzero(FreshSymbols& symbols, Term x) {
  const Term positions = ops::with_rank(true_positions(symbols, flattened(ops::cast(x, DType::boolean))), 2);
  if (x.rank() == 0) return ops::slice(positions, 0, 0, 0);
  const std::vector<Dim> strides = dense_strides(x.shape());
  const auto coordinates = [&](std::int64_t axis) {
    const Term steps = positions / dim_like(positions, max(strides[axis], 1));
    return axis == 0 ? steps : wrapped(steps, x.dim(axis));
  };
  return ops::concat(mapped(count_from(0, x.rank()), coordinates), 0);
}

// Sorting makes equal slices form runs. The sort is stable, so a run starts with its first occurrence.
Unique unique(FreshSymbols& symbols, Term x, std::int64_t axis, bool is_sorted) {
  const Term slices = ops::move_axis(x, axis, 0);
  const Term rows = ops::reshape(slices, {x.dim(axis), product(part(slices.shape(), 1, x.rank()))});
  const Term order = sort_rows(symbols, rows);
  const Term is_start = starts_run(ops::gather(rows, order, 0));
  const Term starts = true_positions(symbols, is_start);

  Term firsts = ops::gather(order, starts, 0);
  // A run's length is the next start minus its own. Padding by -1 and 1 shifts `starts` left and appends the
  // end: with 6 slices, the starts [0, 2, 5] become [2, 5, 6], and the counts are [2, 3, 1].
  Term counts = ops::pad(starts, {-1}, {1}, dim_like(starts, x.dim(axis))) - starts;
  Term run_indices = unpermuted(ops::cumulate(ops::summing, ops::cast(is_start, DType::i64), 0) + -1, order);
  if (!is_sorted) {
    const Term by_appearance = ops::argsort(firsts, 0, firsts.dim(0));
    run_indices =
        ops::gather(unpermuted(ops::iota(x.builder(), firsts.dim(0)), by_appearance), run_indices, 0);
    firsts = ops::gather(firsts, by_appearance, 0);
    counts = ops::gather(counts, by_appearance, 0);
  }
  return {ops::gather(x, firsts, axis), firsts, run_indices, counts};
}

Term non_max_suppression(FreshSymbols& symbols, Term boxes, Term scores, const Suppression& limits) {
  boxes.builder().require_equal(of_rank(boxes, 3).dim(1), of_rank(scores, 3).dim(2),
                                "each box needs a score");
  const Term order = ranked_boxes(symbols, scores, limits.score_threshold);
  const Term is_kept =
      boxes.builder().add(ops::Suppress(), {boxes, order, limits.overlap_threshold, limits.most_per_class});
  // Each row of `kept` is (batch, class, position in `order`).
  const Term kept = ops::transpose(nonzero(symbols, is_kept), {1, 0});
  const Term box_indices = as_axis(ops::gather_points(order, kept, 0), 0, 2);
  return ops::concat({ops::slice(kept, 1, 0, 2), box_indices}, 1);
}

}  // namespace ingot::lowerings
