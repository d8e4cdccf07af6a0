// How a model is quantized, and what that cost. docs/quantization.md has the details.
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

/// How reals become integer codes: a real is `(code - zero_point) * scale`.
struct Encoding {
  /// From 2 to 16. Activations have 8 or 16.
  int bits = 8;
  bool is_signed = true;
  /// Whether the zero point is the middle code.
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
  /// Without one, activations stay float and weights are decoded as they are used.
  std::optional<Encoding> activations = Encoding{.is_signed = false, .symmetric = false, .by = "tensor"};
  /// Of embedding tables, whose channels are their rows, and of a last layer that scores those rows.
  Encoding tables{};
  /// Finds the ranges of activations in each run, even if there is calibration data.
  bool dynamic = false;
  /// What products sum in: i16, i32, i64 or f32. One that could overflow an integer sums in f32.
  DType accumulator = DType::i32;
  /// Of activations: to the nearest, with ties to `even`, `away` from zero or `up`; or `down`.
  std::string rounding = "even";
  /// How calibration data gives a range: `minmax`, `percentile`, `kl` or `mse`.
  std::string method = "mse";
  double percentile = 99.99;
  /// Evens out the channels of a product's input at the expense of its weights, where that lowers the error.
  bool smoothing = true;
  /// Takes the mean error that the weights cause out of the bias.
  bool bias_correction = true;

  /// `int8`, `w8` or `w4`.
  static Scheme named(std::string_view precision);

  bool operator==(const Scheme&) const = default;
};

/// By the name of an operator, or of a node of the source model: a scheme, the name of one, or `f32`.
using QuantizationRules = std::map<std::string, std::variant<std::string, Scheme>>;

/// Each error is the root mean square of a difference from the float model, over that of the float values.
struct QuantizationReport {
  /// A product with constant weights, or a lookup in a table.
  struct Layer {
    /// The source model's nodes that it stands for.
    std::vector<std::string> nodes;
    std::string operator_name;
    std::int64_t weights = 0;
    /// Such as "u8 x i8", or "f32".
    std::string precision;
    /// Empty if it is quantized, and otherwise `rule`, `non-finite`, `slower` or `sensitive`.
    std::string float_because{};
    std::optional<double> weight_error{};
    /// Of its own result, and of the model's worst output, when no other layer is quantized.
    std::optional<double> error{};
    std::optional<double> sensitivity{};
  };

  struct Output {
    std::string name;
    /// For integers and booleans, the share of elements that differ.
    double error = 0;
    /// The share of rows whose greatest element stays in its place.
    std::optional<double> top1_agreement{};
  };

  std::vector<Layer> layers;
  /// Empty if there was no data to measure on.
  std::vector<Output> outputs;
  /// How many were measured.
  std::int64_t runs = 0;
};

}  // namespace ingot::inline v1
