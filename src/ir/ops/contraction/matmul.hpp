// Batched matrix multiplication.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// [batch..., m, k] times [batch..., k, n]. Batch axes broadcast.
struct MatMul final : Define<MatMul, Contraction> {
  static constexpr auto mnemonic = "matmul";

  Types infer(Inference& operands) const override;
  Shape domain(const Types& operands) const override { return {operands[0].shape.back()}; }
  Summand summand(const Index& index, const Index& point, const Types& operands) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Multiplies as `numpy.matmul` does: either operand may also be a vector.
Term matmul(Term left, Term right);

}  // namespace ingot::ops
