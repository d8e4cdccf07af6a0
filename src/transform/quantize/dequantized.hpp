// Helpers for the passes that replace arithmetic on dequantized floats with arithmetic on their integers.
#pragma once

#include "ir/ops/quantization.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

/// The operands and attributes of a `dequantize` of integers of up to 16 bits.
struct QuantizedValue {
  Term integers;
  Term scale;
  Term zero;
  ops::Granularity granularity;
  DType accumulator;

  /// Returns nullopt if `x` is not such a `dequantize`.
  static std::optional<QuantizedValue> of(Term x);

  bool is_by_tensor() const { return scale.rank() == 0; }
  Term dequantized() const { return ops::dequantize(integers, scale, zero, granularity, accumulator); }
  /// Returns the same real values, represented by whole-byte integers of the given signedness.
  QuantizedValue with_sign(bool is_signed) const;
};

/// Whether `x` is the lowering of a `dequantize` with constant parameters, or a part of one. Such a value is
/// as cheap to recompute as to load.
bool is_lowered_dequantize(Term x);

/// Whether `x` is a constant, and each of its elements is `value`.
bool is_all(Term x, double value);

/// Evaluates `x` to a constant if it depends only on constants, however large the intermediate tensors are.
/// Otherwise returns `x`.
Term precomputed(Term x);

/// Gives each reader of a dequantized value its own copy of the computation, for fusion to inline.
void dequantize_for_each_reader(graph::Function& function);

/// Builds a contraction of two dequantized values as one of their integers, or returns a null term.
Term multiply_quantized(Term y);

}  // namespace ingot::passes
