// Movements whose index maps read a second operand, of i32 or i64 positions. A negative position counts from
// the end, and one that is out of range fails the call.
#pragma once

#include "ops/families.hpp"

namespace ingot::ops {

/// The positions' axes take the place of `axis`, as in `numpy.take`.
struct Gather final : Define<Gather, Movement> {
  static constexpr auto mnemonic = "gather";
  std::int64_t axis;

  explicit Gather(std::int64_t axis = 0) : axis(axis) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  std::vector<Source> sources(const Index& index, const Site& site) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// The result has the positions' shape, and each replaces its own index along `axis`.
struct GatherAlong final : Define<GatherAlong, Movement> {
  static constexpr auto mnemonic = "gather_along";
  std::int64_t axis;

  explicit GatherAlong(std::int64_t axis = 0) : axis(axis) {}
  std::vector<Attribute> attributes() override { return {{"axis", &axis}}; }
  Types infer(Inference& operands) const override;
  std::vector<Source> sources(const Index& index, const Site& site) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// The positions' last axis holds coordinates along the axes that follow the `batch_axes` which both share.
struct GatherPoints final : Define<GatherPoints, Movement> {
  static constexpr auto mnemonic = "gather_points";
  std::int64_t batch_axes;

  explicit GatherPoints(std::int64_t batch_axes = 0) : batch_axes(batch_axes) {}
  std::vector<Attribute> attributes() override { return {{"batch_axes", &batch_axes}}; }
  Types infer(Inference& operands) const override;
  std::vector<Source> sources(const Index& index, const Site& site) const override;
};

Term gather(Term x, Term positions, std::int64_t axis);
Term gather_along(Term x, Term positions, std::int64_t axis);
Term gather_points(Term x, Term positions, std::int64_t batch_axes);

}  // namespace ingot::ops
