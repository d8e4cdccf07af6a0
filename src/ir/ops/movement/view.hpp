// The general strided view, like NumPy's `as_strided`, and the bounds of what such a view reads.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// A movement with any affine index map, `y[index] = x[starts + steps · index]`, which can also express
/// diagonals and overlapping windows. For example, `y[i, j] = x[2 * i + j]` has the starts [0] and the steps
/// [2, 1].
struct View final : Define<View, Movement> {
  static constexpr auto mnemonic = "view";
  Index starts;
  /// A row-major matrix, with a row for each axis of the operand and a column for each axis of the result.
  Index steps;
  Shape shape;

  explicit View(Index starts = {}, Index steps = {}, Shape shape = {})
      : starts(std::move(starts)), steps(std::move(steps)), shape(std::move(shape)) {}
  std::vector<Attribute> attributes() override {
    return {{"starts", &starts}, {"steps", &steps}, {"shape", &shape}};
  }
  Types infer(Inference& operands) const override;
  /// Rewrites the view as a slice and a transpose, if possible.
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const override;

  /// The row of `steps` for an axis of the operand.
  Index steps_along(std::size_t axis) const {
    return part(steps, axis * shape.size(), (axis + 1) * shape.size());
  }
};

/// The bounds of `start + steps · index` over all indices of a non-empty shape.
struct ViewBounds {
  Dim least;
  Dim greatest;

  ViewBounds(const Dim& start, const Index& steps, const Shape& shape);
};

/// Returns two dims that are both at least 0 if and only if a view of `shape` is empty or reads only inside
/// [0, extent).
std::array<Dim, 2> margins(const ViewBounds& bounds, const Shape& shape, const Dim& extent);

}  // namespace ingot::ops
