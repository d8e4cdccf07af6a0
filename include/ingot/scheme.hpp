// Quantization schemes, and the report of the errors that they cause. docs/reference/quantization.md has the
// details.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ingot/dtype.hpp"

namespace ingot::inline v1 {

/// An affine mapping from integers to reals: a real is `(quantized - zero_point) * scale`.
struct Encoding {
  /// Weights may have from 2 to 16 bits, and activations 8 or 16.
  int bits = 8;
  bool is_signed = true;
  /// Whether the zero point is fixed at the middle of the integers' range.
  bool symmetric = true;
  /// Whether scales are powers of two.
  bool power_of_two = false;
  /// What shares a scale: the `tensor`, a `channel`, or a `group` along the axis that a product sums over.
  std::string by = "channel";
  std::int64_t group_size = 32;

  bool operator==(const Encoding&) const = default;
};

/// How to quantize a layer. The defaults are the precision `int8`.
struct Scheme {
  Encoding weights{};
  /// Without this, quantization is weight-only: activations stay float, and weights are dequantized as they
  /// are used.
  std::optional<Encoding> activations = Encoding{.is_signed = false, .symmetric = false, .by = "tensor"};
  /// The encoding of embedding tables, whose channels are their rows, and of a last layer that scores those
  /// rows.
  Encoding tables{};
  /// Finds the ranges of activations in each run, even if there is calibration data.
  bool dynamic = false;
  /// The dtype in which products accumulate: i16, i32, i64 or f32. A product that could overflow the integer
  /// accumulates in f32.
  DType accumulator = DType::i32;
  /// How activations are rounded: to the nearest, with ties to `even`, `away` from zero or `up`; or `down`.
  std::string rounding = "even";
  /// How calibration data gives a range: `minmax`, `percentile`, `kl` or `mse`.
  std::string method = "mse";
  double percentile = 99.99;
  /// SmoothQuant: moves the differences between the channels of a product's input into its weights, where
  /// that lowers the error.
  bool smoothing = true;
  /// Subtracts from the bias the mean error that the quantized weights cause.
  bool bias_correction = true;

  /// Returns the scheme of the precision `int8`, `w8`, `w4`, `w8a8` or `w4a8`.
  static Scheme named(std::string_view precision);

  bool operator==(const Scheme&) const = default;
};

/// Maps the name of an operator or of a source node to a scheme, the name of a scheme, or `f32`.
using QuantizationRules = std::map<std::string, std::variant<std::string, Scheme>>;

/// Each error is relative: the root mean square of the difference from the float model, divided by the root
/// mean square of the float values.
struct QuantizationReport {
  /// A product with constant weights, or a lookup in a table.
  struct Layer {
    /// The source model's nodes that it stands for.
    std::vector<std::string> nodes;
    std::string operator_name;
    std::int64_t weights = 0;
    /// The dtypes that the layer computes in, such as "u8 x i8" or "f32".
    std::string precision;
    /// Why the layer stays float: `rule`, `non-finite`, `slower` or `sensitive`. Empty if it is quantized.
    std::string float_because{};
    std::optional<double> weight_error{};
    /// The errors of the layer's own result and of the model's worst output, when only this layer is
    /// quantized.
    std::optional<double> error{};
    std::optional<double> sensitivity{};
  };

  struct Output {
    std::string name;
    /// The error of an integer or boolean output is the fraction of its elements that differ.
    double error = 0;
    /// The fraction of rows whose argmax is unchanged.
    std::optional<double> top1_agreement{};
  };

  std::vector<Layer> layers;
  /// Empty if there was no data to measure on.
  std::vector<Output> outputs;
  /// The number of runs on which the errors were measured.
  std::int64_t runs = 0;
};

}  // namespace ingot::inline v1
