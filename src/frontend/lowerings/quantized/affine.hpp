// Affine quantization, `real = (value - zero) * scale`. An importer writes a quantized operator as its float
// operator between `dequantize` and `quantize`, which is the one form that the passes turn into integer code.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

/// A quantized tensor as a model gives it. Its scale and its zero point need not have the same shape.
struct Quantized {
  Term values;
  Term scale;
  Term zero;  ///< null stands for 0
};

/// Makes a scale or zero point of one element a scalar, since it is for the whole tensor, whatever its rank.
Term scalar_if_single(Term x);
/// Returns a quantized tensor that stands for the i32 differences `values - zero`.
Quantized unscaled(Term values, Term zero);

/// The scale and the zero point must each have one element.
Term dequantize_tensor(const Quantized& x);
/// The parameters may also be vectors along `axis`.
Term dequantize_axis(const Quantized& x, std::int64_t axis);
/// `x` is a stack of matrices, and the parameters may be vectors along its rows, or [..., rows, 1].
Term dequantize_rows(const Quantized& x);
/// `x` is a stack of matrices, and the parameters may be vectors along its columns, or [..., 1, columns].
Term dequantize_columns(const Quantized& x);
/// Dequantizes an optional bias whose scale is that of the product `left * right`.
Term dequantize_bias(Term bias, const Quantized& left, const Quantized& right);

/// Quantizes to the zero point's dtype. A parameter that is a vector runs along `axis`.
Term quantize_axis(Term x, Term scale, Term zero, std::int64_t axis);

/// Returns the values of `dtype` that bytes hold along their last axis, the first in the low bits.
Term unpacked(Term bytes, DType dtype);

}  // namespace ingot::lowerings
