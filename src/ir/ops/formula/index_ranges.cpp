#include "ir/ops/formula/index_ranges.hpp"

#include "ir/ops/movement/view.hpp"

namespace ingot::ops {
namespace {

using Extents = std::vector<std::optional<Dim>>;

Integers indices_in(const Subscript& subscript) {
  Integers indices = count_from(0, std::ssize(subscript.steps));
  std::erase_if(indices, [&](std::int64_t index) { return subscript.steps[index] == 0; });
  return indices;
}

bool is_bare(const Subscript& subscript) {
  const Integers indices = indices_in(subscript);
  return indices.size() == 1 && subscript.steps[indices[0]] == 1 && subscript.start == 0;
}

/// Returns the largest extent of `index` that keeps a subscript in bounds, if the extents of its other
/// indices are known.
std::optional<Dim> extent_bound(std::int64_t index, const Subscript& subscript, const Extents& extents) {
  const auto is_open = [&](std::int64_t other) { return other != index && !extents[other]; };
  const Dim& step = subscript.steps[index];
  if (step == 0 || std::ranges::any_of(indices_in(subscript), is_open)) return std::nullopt;
  const ViewBounds rest(subscript.start, subscript.steps,
                        mapped(extents, [](const std::optional<Dim>& extent) { return extent.value_or(1); }));
  if (surely_at_most(0, step)) return max((subscript.extent - 1 - rest.greatest) / max(step, 1) + 1, 0);
  if (surely_at_most(step, 0)) return max(rest.least / max(-step, 1) + 1, 0);
  return std::nullopt;
}

Dim common_extent(graph::Builder& builder, const std::string& name,
                  const std::vector<const Subscript*>& uses) {
  const auto is_constant = [](const Subscript* use) { return use->extent.is_constant(); };
  const auto constant = std::ranges::find_if(uses, is_constant);
  const Subscript& chosen = constant != uses.end() ? **constant : *uses.front();
  for (const Subscript* use : uses) {
    builder.require_equal(chosen.extent, use->extent,
                          fmt::format("index {} runs over {} elements in {}, but over {} in {}", quote(name),
                                      chosen.extent, chosen.access, use->extent, use->access));
  }
  return chosen.extent;
}

std::optional<Dim> infer_extent(graph::Builder& builder, std::int64_t index, const std::string& name,
                                const Extents& extents, const std::vector<Subscript>& subscripts) {
  std::optional<Dim> least;
  std::vector<const Subscript*> uses;
  for (const Subscript& subscript : subscripts) {
    const auto bound = extent_bound(index, subscript, extents);
    if (!bound) continue;
    least = min(least.value_or(*bound), *bound);
    uses.push_back(&subscript);
  }
  const bool are_bare = std::ranges::all_of(uses, [](const Subscript* use) { return is_bare(*use); });
  return least && are_bare ? common_extent(builder, name, uses) : least;
}

void require_inside(graph::Builder& builder, const Subscript& subscript,
                    const std::vector<std::string>& names, const Shape& extents) {
  const Integers indices = indices_in(subscript);
  const Shape own = permuted(extents, indices);
  const ViewBounds bounds(subscript.start, permuted(subscript.steps, indices), own);
  const auto range = [&](std::int64_t index) {
    return fmt::format(", as index {} takes {} values", quote(names[index]), extents[index]);
  };
  const std::string message =
      fmt::format("{} reads from {} to {} along an axis of {} elements{}", subscript.access, bounds.least,
                  bounds.greatest, subscript.extent, join(mapped(indices, range), ""));
  for (const Dim& margin : margins(bounds, own, subscript.extent))
    builder.require_at_most(0, margin, message);
}

}  // namespace

Shape infer_extents(graph::Builder& builder, const std::vector<std::string>& indices, Extents extents,
                    const std::vector<Subscript>& subscripts) {
  while (contains(extents, std::nullopt)) {
    const Extents before = extents;
    for (const std::int64_t index : count_from(0, std::ssize(indices))) {
      if (!before[index]) extents[index] = infer_extent(builder, index, indices[index], before, subscripts);
    }
    if (extents == before) {
      fail("no subscript tells how far index {} runs; give it a range",
           quote(indices[std::ranges::find(extents, std::optional<Dim>()) - extents.begin()]));
    }
  }
  const Shape known = mapped(extents, [](const std::optional<Dim>& extent) { return extent.value(); });
  for (const Subscript& subscript : subscripts) require_inside(builder, subscript, indices, known);
  return known;
}

}  // namespace ingot::ops
