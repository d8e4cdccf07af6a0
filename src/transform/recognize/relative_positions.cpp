// Relative-position biases as Toeplitz matrices. T5's buckets, ALiBi, a table that is indexed by i - j and a
// sliding window all depend only on the distance from query i to key j. So they are computed once for each
// diagonal, and attention reads that vector through a view of overlapping windows:
//
//   bias[h, i, j] = table[bucket(j - i), h]   →   t[h, d] = table[bucket(d - (queries - 1)), h]
//                                                 bias[h, i, j] = t[h, j - i + queries - 1]
//
// The search walks from a mask towards its sources, and pulls a symbolic index back through each movement, as
// in rewrite/masks.hpp. It ends at integers that are provably a function of j - i, and at elements that
// depend on neither. What remains of the mask, such as its sum with a padding mask, is left for attention's
// kernel to compute (see `is_immediate`).
#include "ir/ops/broadcasting.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/movement/view.hpp"
#include "support/scoped_value.hpp"
#include "transform/recognize/scores.hpp"
#include "transform/rewrite/masks.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::passes {
namespace {

using namespace ops;

/// Rebuilds a mask of [batch..., queries, keys] from its diagonals. Each value on the way becomes a tensor of
/// [batch..., diagonals], with an extent of 1 along every axis on which it does not depend.
class Diagonals {
 public:
  explicit Diagonals(Term mask)
      : mask_(mask),
        index_(symbolic_index(mask.shape())),
        query_(index_.end()[-2]),
        key_(index_.back()),
        // An empty mask has no diagonals, so no position is looked up that the model does not look up.
        count_(max(mask.dim(-2) + mask.dim(-1) - 1, 0) * min(min(mask.dim(-2), mask.dim(-1)), 1)) {}

  /// Returns the mask as a view of its diagonals, or a null term if it is not a function of the distance.
  Term as_toeplitz() && {
    const Term diagonals = along(mask_, index_);
    if (!diagonals || diagonals.dim(-1) == 1) return {};
    const Index source = joined(part(index_, 0, index_.size() - 2), {key_ - query_ + mask_.dim(-2) - 1});
    return affine_view(diagonals, broadcast_index(source, diagonals.shape()), index_, mask_.shape());
  }

 private:
  /// Returns `y[axes] = x[source]`, or a null term unless `source` is affine in the symbols `axes`.
  static Term affine_view(Term x, Index source, const Index& axes, const Shape& shape) {
    Index steps;
    for (Dim& start : source) {
      for (const Dim& axis : axes) {
        const auto step = axis.is_constant() ? 0 : stride_along(start, axis);
        if (!step || mentions_any({*step}, axes)) return {};
        steps.push_back(*step);
        start = start - *step * axis;
      }
    }
    return x.builder().add(View(source, steps, shape), {x});
  }

  static bool mentions_any(const Index& index, const Index& symbols) {
    return std::ranges::any_of(index, [&](const Dim& dim) {
      return std::ranges::any_of(symbols_of(dim),
                                 [&](const Dim& symbol) { return contains(symbols, symbol); });
    });
  }

  bool varies(const Index& index) const { return mentions_any(index, {query_, key_}); }

  /// Returns the elements `x[index]`, which depend only on the batch axes and on `last`, a symbol below
  /// `extent`.
  Term per_head(Term x, const Index& index, const Dim& last = 0, const Dim& extent = 1) const {
    Index axes = part(index_, 0, index_.size() - 2);
    Shape shape = batch_of(mask_);
    for (std::size_t axis = 0; axis < axes.size(); ++axis) {
      if (!mentions_any(index, {axes[axis]})) shape[axis] = 1;
    }
    return affine_view(x, index, joined(axes, {last}), joined(shape, {extent}));
  }

  /// Returns the diagonals of `x[index]`, or a null term.
  Term along(Term x, const Index& index) {
    if (budget_-- <= 0) return {};
    if (splat_value(x)) return per_head(x, Index(index.size(), 0));
    if (!varies(index)) return per_head(x, index);
    if (const auto number = as_dim(x, index)) {
      const Term distances = tabulated(*number);
      return distances ? cast(distances, x.dtype()) : Term();
    }
    if (x.made_by<Elementwise>() != nullptr) {
      const Term comparison = along_comparison(x, index);
      return comparison ? comparison : along_elementwise(x, index);
    }
    if (x.made_by<Gathering>() != nullptr) return along_lookup(x, index);
    const auto* movement = x.made_by<Movement>();
    const auto source = movement != nullptr
                            ? sole_source(*movement, index, x.value()->producer()->operand_types())
                            : std::nullopt;
    return source ? along(x.operand(0), *source) : Term();
  }

  /// Returns the i64 value of `number` on each diagonal, if it is an affine function of the distance.
  Term tabulated(const Dim& number) const {
    const auto slope = stride_along(number, key_);
    if (!slope) return {};
    const Dim on_main_diagonal = number - *slope * (key_ - query_);
    if (mentions_any({*slope, on_main_diagonal}, index_)) return {};
    const auto integer = [&](const Dim& value) { return scalar_of(mask_.builder(), value, DType::i64); };
    const Term distances = iota(mask_.builder(), count_) - integer(mask_.dim(-2) - 1);
    return with_rank(distances * integer(*slope) + integer(on_main_diagonal), mask_.rank() - 1);
  }

  /// Compares the difference of two positions with 0, where neither alone is a function of the distance.
  Term along_comparison(Term x, const Index& index) const {
    if (!less.made(x) && !less_equal.made(x) && !equal.made(x)) return {};
    const auto left = as_dim(x.operand(0), broadcast_index(index, x.operand(0).shape()));
    const auto right = as_dim(x.operand(1), broadcast_index(index, x.operand(1).shape()));
    const auto is_position = [](const std::optional<Dim>& dim) {
      constexpr std::int64_t bound = std::int64_t{1} << 60;  // so that the difference does not wrap around
      return dim && dim->range().low > -bound && dim->range().high < bound;
    };
    const Term difference = is_position(left) && is_position(right) ? tabulated(*left - *right) : Term();
    return difference ? with_operands(x, {difference, scalar_like(difference, 0)}) : Term();
  }

  Term along_elementwise(Term x, const Index& index) {
    Terms operands;
    for (const Term operand : x.operands()) {
      operands.push_back(along(operand, broadcast_index(index, operand.shape())));
      if (!operands.back()) return {};
    }
    return with_operands(x, operands);
  }

  /// Looks up the diagonals of the positions in each head's row of a table.
  Term along_lookup(Term x, const Index& index) {
    Terms positions;
    Dim slot;
    Dim slots;
    const auto read_position = [&](std::size_t operand, const Index& where, const Dim& extent, bool) {
      positions.push_back(along(x.operand(operand), where));
      slots = extent;
      return slot = Dim::symbol("#slot", 0, max(extent - 1, 0));
    };
    const Gathering& lookup = *x.made_by<Gathering>();
    const Index source =
        lookup.sources(index, {x.value()->producer()->operand_types(), read_position}).front().index;
    if (positions.size() != 1 || !positions[0] || varies(source)) return {};
    const Term table = per_head(x.operand(0), source, slot, slots);
    if (!table) return {};
    const auto heads_of = [](Term y) { return part(y.shape(), 0, y.rank() - 1); };
    const Shape heads = broadcast_shapes(heads_of(table), heads_of(positions[0]));
    const auto for_each_head = [&](Term y) { return broadcast(y, joined(heads, {y.dim(-1)})); };
    const Term rows = for_each_head(table);
    // A position that is out of range is reported under the name of the model's own lookup.
    const ScopedValue origins(x.builder().origins, x.value()->producer()->origins);
    return gather_along(rows, for_each_head(positions[0]), std::ssize(heads), lookup.wraps);
  }

  Term mask_;
  Index index_;
  Dim query_;
  Dim key_;
  Dim count_;
  /// The number of values that the search may still visit.
  int budget_ = 256;
};

/// Returns `x` with each of its largest parts that is a function of the distance as a Toeplitz matrix.
Term with_toeplitz_parts(Term x, int& budget) {
  const bool is_formula = x.made_by<Elementwise>() != nullptr || x.made_by<Movement>() != nullptr;
  // A view may be the result of this rewrite, which must not be repeated.
  if (x.made_by<View>() != nullptr) return x;
  if (!is_formula || !is_large_mask(x.shape()) || budget-- <= 0) return x;
  if (const Term toeplitz = Diagonals(x).as_toeplitz()) return toeplitz;
  const Terms operands =
      mapped(x.operands(), [&](Term operand) { return with_toeplitz_parts(operand, budget); });
  return std::ranges::equal(operands, x.operands(), {}, &Term::value, &Term::value)
             ? x
             : with_operands(x, operands);
}

}  // namespace

Term index_masks_by_distance(Term y) {
  Terms operands = y.operands();
  bool has_changed = false;
  for (const std::size_t mask : {Attention::keep, Attention::bias}) {
    int budget = 32;
    operands[mask] = with_toeplitz_parts(operands[mask], budget);
    has_changed = has_changed || operands[mask].value() != y.operand(mask).value();
  }
  return has_changed ? with_operands(y, operands) : Term();
}

}  // namespace ingot::passes
