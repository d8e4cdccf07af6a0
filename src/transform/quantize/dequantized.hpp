// Dequantized values, as the passes that compute on their codes see them.
#pragma once

#include "ir/ops/quantization.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

/// The operands and attributes of a `dequantize` of integers of up to 16 bits.
struct Coded {
  Term codes;
  Term scale;
  Term zero;
  ops::Granularity granularity;
  DType accumulator;

  static std::optional<Coded> of(Term x);

  bool is_by_tensor() const { return scale.rank() == 0; }
  Term dequantized() const { return ops::dequantize(codes, scale, zero, granularity, accumulator); }
  /// The same numbers, with codes of a whole number of bytes that are signed or not.
  Coded with_sign(bool is_signed) const;
};

/// Whether `x` is the lowering of a `dequantize` with constant parameters, or a part of one. It is as cheap
/// to compute again as to read.
bool is_made_of_codes(Term x);

/// Whether `x` is a constant, and each of its elements is `value`.
bool is_all(Term x, double value);

/// A constant in place of a term that depends on nothing else, however large the steps to it are.
Term precomputed(Term x);

void dequantize_for_each_reader(graph::Function& function);

/// The rule that makes a product of two dequantized values one of integers.
Term multiply_codes(Term y);

}  // namespace ingot::passes
