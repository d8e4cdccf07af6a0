#pragma once

#include "ops/irregular.hpp"

namespace ingot::ops {

/// [batch..., n, n] becomes [batch...], by Gaussian elimination with partial pivoting.
struct Determinant final : Define<Determinant, Irregular> {
  static constexpr auto mnemonic = "determinant";

  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
};

}  // namespace ingot::ops
