// Lowers a sum of a product of indexed tensors (an einsum) to pairwise contractions, in greedy order. The
// pair that needs the fewest multiplications goes first, and is summed along the labels that nothing else
// needs. For example, `y[i] += a[i, j] * b[j, k] * v[k]`, with large square matrices, becomes a · (b · v).
//
// A pair becomes a `conv` if one factor is a view of windows that slide over the other's taps, a `matmul` if
// that would use each element more than once, and otherwise a reduction of a product.
#include <functional>
#include <numeric>

#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/formula/indexed.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/movement/view.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

/// The role of each label in a batched matrix product.
struct Roles {
  Labels batch;
  Labels inner;
  Labels rows;
  Labels columns;

  Roles(const Indexed& left, const Indexed& right, const Labels& kept)
      : batch(among(among(left.labels, right.labels), kept)),
        inner(without(among(left.labels, right.labels), kept)),
        rows(without(left.labels, right.labels)),
        columns(without(right.labels, left.labels)) {}
};

std::vector<Labels> singly(const Labels& labels) {
  return mapped(labels, [](std::int64_t label) { return Labels{label}; });
}

Indexed split(const IndexSpace& space, Term merged, const Labels& labels) {
  return {reshape(merged, permuted(space.extents, labels)), labels};
}

/// A sliding-window view, described as the input of a convolution.
struct Windows {
  /// The region that the view reads. Each axis along which windows slide has the label of the output
  /// position.
  Indexed feature_map;
  Labels positions;
  Labels taps;
  Window window;
};

std::optional<Windows> as_windows(const Indexed& x, const Roles& roles) {
  const auto* view = x.term.made_by<View>();
  if (view == nullptr) return std::nullopt;
  Windows found;
  Slice cut(view->starts, Index(view->starts.size(), 1), Shape(view->starts.size(), 1));
  Shape shape;
  for (std::size_t axis = 0; axis < view->starts.size(); ++axis) {
    const Index steps = view->steps_along(axis);
    const auto step = [&](std::int64_t label) { return steps[x.axes_of({label})[0]]; };
    Labels stepping_labels = x.labels;
    std::erase_if(stepping_labels, [&](std::int64_t label) { return step(label) == 0; });
    if (stepping_labels.empty()) continue;
    if (stepping_labels.size() == 1) {
      cut.steps[axis] = step(stepping_labels[0]);
      cut.shape[axis] = x.dims_of(stepping_labels)[0];
    } else {
      const Labels taps = among(stepping_labels, roles.inner);
      if (stepping_labels.size() != 2 || taps.size() != 1) return std::nullopt;
      stepping_labels = joined(among(stepping_labels, roles.rows), taps);
      const Integers strides = to_integers(mapped(stepping_labels, step)).value_or(Integers());
      if (strides.size() != 2 || std::ranges::min(strides) < 1 || !surely_at_most(1, x.dims_of(taps)[0]))
        return std::nullopt;
      found.positions.push_back(stepping_labels[0]);
      found.taps.push_back(stepping_labels[1]);
      found.window.strides.push_back(strides[0]);
      found.window.dilations.push_back(strides[1]);
      cut.shape[axis] = ViewBounds(0, to_shape(strides), x.dims_of(stepping_labels)).greatest + 1;
    }
    found.feature_map.labels.push_back(stepping_labels[0]);
    shape.push_back(cut.shape[axis]);
  }
  if (found.taps.empty() ||
      !std::ranges::is_permutation(joined(found.feature_map.labels, found.taps), x.labels))
    return std::nullopt;
  found.window.before = found.window.after = Shape(found.taps.size(), 0);
  found.feature_map.term = reshape(x.term.builder().add(std::move(cut), x.term.operands()), shape);
  return found;
}

std::optional<Indexed> convolve(const IndexSpace& space, const Indexed& left, const Indexed& right,
                                const Labels& kept) {
  const Roles roles(left, right, kept);
  const std::int64_t groups = product(left.dims_of(roles.batch)).constant().value_or(0);
  // One output channel would leave most lanes idle.
  const bool has_channels = groups > 1 || (groups == 1 && !roles.columns.empty());
  const auto windows = has_channels ? as_windows(left, roles) : std::nullopt;
  if (!windows) return std::nullopt;
  const Labels samples = without(roles.rows, windows->positions);
  const Labels channels = without(roles.inner, windows->taps);
  const Labels outputs = joined(roles.batch, roles.columns);
  const Term input = windows->feature_map.merged(
      joined(joined({samples}, singly(windows->positions)), {joined(roles.batch, channels)}));
  const Term weights = right.merged(joined(singly(windows->taps), {channels, outputs}));
  return split(space, conv(input, weights, windows->window, groups),
               joined(joined(samples, windows->positions), outputs));
}

bool is_weight(const Indexed& x) { return constant_value(x.term) != nullptr; }

/// Whether `x` should be the second operand of a `matmul`. That operand is packed, which is free for a
/// weight, and supplies the result's last axis.
bool is_better_second(const Indexed& x, const Indexed& other, const Labels& kept) {
  if (is_weight(x) != is_weight(other)) return is_weight(x);
  const Labels own = without(among(kept, joined(x.labels, other.labels)), among(x.labels, other.labels));
  return !own.empty() && contains(x.labels, own.back());
}

Indexed contract(const IndexSpace& space, Indexed left, Indexed right, const Labels& kept) {
  left = reduced_to(summing, left, joined(kept, right.labels));
  right = reduced_to(summing, right, joined(kept, left.labels));
  if (auto result = convolve(space, left, right, kept)) return *result;
  if (auto result = convolve(space, right, left, kept)) return *result;

  if (is_better_second(left, right, kept)) std::swap(left, right);
  const auto [batch, inner, rows, columns] = Roles(left, right, kept);
  if (inner.empty() || columns.empty() || (rows.empty() && !is_weight(right)))
    return reduced_to(summing, space.map(multiply, {left, right}), kept);
  const Term first = left.merged(joined(singly(batch), {rows, inner}));
  const Term second = right.merged(joined(singly(batch), {inner, columns}));
  return split(space, matmul(first, second), joined(joined(batch, rows), columns));
}

std::pair<std::size_t, std::size_t> cheapest_pair(const IndexSpace& space,
                                                  const std::vector<Indexed>& factors) {
  constexpr std::size_t most_candidates = 16;  // which keeps a long product from taking cubic time
  std::pair<std::size_t, std::size_t> best{0, 1};
  std::optional<std::pair<bool, double>> least;
  for (std::size_t second = 1; second < std::min(factors.size(), most_candidates); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      double steps = 1;
      for (const Dim& extent : permuted(space.extents, united(factors[first].labels, factors[second].labels)))
        steps *= static_cast<double>(estimate(extent));
      // An outer product looks cheap, but only makes the later ones larger.
      const std::pair cost(among(factors[first].labels, factors[second].labels).empty(), steps);
      if (least && *least <= cost) continue;
      least = cost;
      best = {first, second};
    }
  }
  return best;
}

}  // namespace

Indexed sum_of_product(const IndexSpace& space, std::vector<Indexed> factors, const Labels& kept) {
  // A factor that depends on no summed index is applied after the sum, as an epilogue.
  const auto is_summed = [&](const Indexed& x) { return !without(x.labels, kept).empty(); };
  std::vector<Indexed> scales = factors;
  std::erase_if(scales, is_summed);
  std::erase_if(factors, std::not_fn(is_summed));

  while (factors.size() > 1) {
    const auto [first, second] = cheapest_pair(space, factors);
    Labels needed = kept;
    for (std::size_t i = 0; i < factors.size(); ++i) {
      if (i != first && i != second) needed = united(needed, factors[i].labels);
    }
    factors[first] = contract(space, factors[first], factors[second], needed);
    factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(second));
  }
  if (!factors.empty()) scales.insert(scales.begin(), reduced_to(summing, factors.front(), kept));
  return std::accumulate(
      scales.begin() + 1, scales.end(), scales.front(),
      [&](const Indexed& left, const Indexed& right) { return space.map(multiply, {left, right}); });
}

}  // namespace ingot::ops
