// The determinant of a batch of square matrices.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// [batch..., n, n] becomes [batch...], by Gaussian elimination with partial pivoting.
struct Determinant final : Define<Determinant, Irregular> {
  static constexpr auto mnemonic = "determinant";

  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  /// Computes each element's cofactor as a determinant, which is correct for a singular matrix but costs
  /// O(n⁵).
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

}  // namespace ingot::ops
