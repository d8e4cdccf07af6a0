#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// [batch..., n, n] becomes [batch...], by Gaussian elimination with partial pivoting.
struct Determinant final : Define<Determinant, Irregular> {
  static constexpr auto mnemonic = "determinant";

  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  /// From a determinant for each element, so it is right for a singular matrix, and costs n⁵.
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

}  // namespace ingot::ops
