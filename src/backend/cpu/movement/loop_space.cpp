#include "backend/cpu/movement/loop_space.hpp"

namespace ingot::cpu {
namespace {

/// Returns the first value of `counter` for which `condition >= 0` has another truth than before it, if that
/// depends on no other counter and on no data.
std::optional<Dim> turning_point(const Dim& condition, const Dim& counter) {
  const std::int64_t slope = stride_along(condition, counter).value_or(0).constant().value_or(0);
  const Dim rest = condition - slope * counter;
  const auto is_local = [](const Dim& symbol) { return symbol.name().starts_with('#'); };
  if (slope == 0 || std::ranges::any_of(symbols_of(rest), is_local)) return std::nullopt;
  return slope > 0 ? ceil_divide(-rest, slope) : rest / -slope + 1;
}

}  // namespace

LoopSpace::LoopSpace(const Shape& shape) : rank_(shape.size()) {
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    if (shape[axis] != 1) axes_.push_back({shape[axis], axis, 1});
  }
}

Shape LoopSpace::extents() const {
  return mapped(axes_, [](const Axis& axis) { return axis.extent; });
}

Index LoopSpace::index_of(const Index& point) const {
  Index index;
  for (std::size_t origin = 0; origin < rank_; ++origin) {
    const auto step = [&](const Axis& axis) { return axis.origin == origin ? axis.step : 0; };
    const bool is_split = std::ranges::count(axes_, origin, &Axis::origin) > 1;
    const auto own = std::ranges::find(axes_, origin, &Axis::origin);
    index.push_back(is_split ? offset_of(point, mapped(axes_, step))
                             : (own != axes_.end() ? point[own - axes_.begin()] : 0));
  }
  return index;
}

bool LoopSpace::split_divided_axis(const Accesses& accesses) {
  return std::ranges::any_of(joined(accesses.trace.offsets, accesses.trace.conditions),
                             [&](const Dim& dim) { return split_divided_axis(dim, accesses.point); });
}

bool LoopSpace::split_divided_axis(const Dim& dim, const Index& point) {
  for (const Monomial& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::symbol) continue;
      if (split_divided_axis(atom->left, point)) return true;
      const auto counter = std::ranges::find(point, atom->left - atom->left.constant_term());
      const bool divides = atom->kind == Atom::Kind::quotient || atom->kind == Atom::Kind::remainder;
      if (!divides || counter == point.end()) continue;

      const auto axis = axes_.begin() + (counter - point.begin());
      const Dim& divisor = atom->right;
      const Axis outer{axis->extent / divisor, axis->origin, axis->step * divisor};
      if (outer.extent == 1 || outer.extent * divisor != axis->extent) continue;
      axis->extent = divisor;
      axes_.insert(axis, outer);
      return true;
    }
  }
  return false;
}

LoopSpace LoopSpace::in_order_of(const Dim& offset, const Index& point) const {
  Integers order = count_from(0, std::ssize(axes_));
  std::ranges::sort(order, {}, [&](std::int64_t axis) {
    const std::optional<Dim> stride = stride_along(offset, point[axis]);
    return std::pair(-estimate(stride.value_or(dim_range.high)), axis);
  });
  LoopSpace sorted = *this;
  sorted.axes_ = permuted(axes_, order);
  return sorted;
}

std::vector<Dim> LoopSpace::boundaries(const Accesses& accesses, std::size_t axis) const {
  // Each segment is a copy of the loop's code.
  constexpr std::size_t most_segments = 16;
  std::vector<Dim> ends{0, axes_[axis].extent};
  for (const Dim& condition : accesses.trace.conditions) {
    const std::optional<Dim> position = turning_point(condition, accesses.point[axis]);
    if (!position || contains(ends, *position)) continue;
    const auto around = std::ranges::adjacent_find(ends, [&](const Dim& begin, const Dim& end) {
      return surely_at_most(begin, *position) && surely_at_most(*position, end);
    });
    if (around != ends.end()) ends.insert(around + 1, *position);
    if (ends.size() > most_segments + 1) return {};
  }
  return part(ends, 1, ends.size() - 1);
}

}  // namespace ingot::cpu
