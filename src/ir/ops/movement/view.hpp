#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// The general affine movement, which also gives diagonals and overlapping windows. Along each axis of the
/// operand it reads at a start, plus a step for each axis of the result times the index there.
struct View final : Define<View, Movement> {
  static constexpr auto mnemonic = "view";
  Index starts;
  /// Row-major: a row for each axis of the operand.
  Index steps;
  Shape shape;

  explicit View(Index starts = {}, Index steps = {}, Shape shape = {})
      : starts(std::move(starts)), steps(std::move(steps)), shape(std::move(shape)) {}
  std::vector<Attribute> attributes() override {
    return {{"starts", &starts}, {"steps", &steps}, {"shape", &shape}};
  }
  Types infer(Inference& operands) const override;
  /// Becomes a slice and a transpose, if it can.
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
  std::vector<Source> sources(const Index& index, const Site& site) const override;

  /// The row of `steps` for an axis of the operand.
  Index steps_along(std::size_t axis) const {
    return part(steps, axis * shape.size(), (axis + 1) * shape.size());
  }
};

/// The least and the greatest of `start + steps · index` over the indices of a shape that is not empty.
struct Reach {
  Dim least;
  Dim greatest;

  Reach(const Dim& start, const Index& steps, const Shape& shape);
};

/// Two dims, of which neither is negative just if a view of `shape` is empty or reaches only [0, extent).
std::array<Dim, 2> margins(const Reach& reach, const Shape& shape, const Dim& extent);

}  // namespace ingot::ops
