// What the quantized operators share. Each is said as its float operator between `dequantize` and `quantize`,
// which is the one form that the passes turn into integer code.
#pragma once

#include "frontend/onnx/node.hpp"

namespace ingot::onnx::codes {

/// A quantized tensor as a model gives it. Its scale and its zero point need not have one shape.
struct Codes {
  Term values;
  Term scale;
  /// No term stands for 0.
  Term zero;
};

/// A scale or zero point of one element is for the whole tensor, whatever its rank.
Term parameter(Term x);

/// The inputs from `first` on: codes, their scale, and perhaps their zero point. Their numbers are f32.
Codes read_codes(Node& node, std::size_t first);
/// Codes whose numbers are their distances from the zero point, in i32.
Codes centred(Term values, Term zero);

/// The numbers that codes stand for. The parameters are single numbers, or else:
Term by_tensor(const Codes& codes);
/// - vectors along an axis;
Term by_axis(const Codes& codes, std::int64_t axis);
/// - vectors along the rows of a stack of matrices, or [..., rows, 1];
Term by_rows(const Codes& codes);
/// - vectors along its columns, or [..., 1, columns].
Term by_columns(const Codes& codes);

/// The numbers of a bias, if there is one, that counts in the steps of a product of codes.
Term product_bias(Term bias, const Codes& left, const Codes& right);

/// The codes of `x`. A parameter that is a vector runs along `axis`.
Term quantized(Term x, Term scale, Term zero, std::int64_t axis);

/// The codes of `dtype` that bytes hold along their last axis, the first at the low end.
Term unpacked(Term bytes, DType dtype);

}  // namespace ingot::onnx::codes
