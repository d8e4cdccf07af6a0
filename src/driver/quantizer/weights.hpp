// Quantizes a layer's weights by rounding to nearest, with a search for the scales below 8 bits. A model has
// hundreds of millions of weights, so they are read a panel of columns at a time, in loops that the C++
// compiler vectorizes.
#pragma once

#include <span>

#include "driver/quantizer/schemes.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::quantization {

/// A number for each channel of a layer's input.
using ByChannel = std::vector<float>;

bool is_finite(const Tensor& weights);

/// The operands of a `dequantize`.
struct EncodedWeights {
  Tensor quantized;
  Tensor scales;
  Tensor zero_points;
  ops::Granularity granularity;
  /// For each column, the amount that rounding the weights takes from the product at the mean input.
  std::vector<double> bias_correction;
  /// The relative RMS error of the weights, as `QuantizationReport` shows it.
  double error = 0;
};

/// What is known about each channel of a layer's input. Any field may be empty.
struct InputChannels {
  /// The smoothing factors. The input has been divided by them, so the weights are multiplied by them.
  ByChannel factors;
  // The means and importances describe the input before smoothing.
  ByChannel means;
  /// What a squared error in the channel's weights costs.
  ByChannel importances;
};

/// For each input channel, the largest magnitude and the sum of squares of the weights that it multiplies.
struct ChannelSizes {
  ByChannel magnitudes;
  ByChannel squares;
};

/// A layer's f32 weights, of shape [taps..., depth, columns]. The columns form `groups` equal groups, each of
/// which reads its own `depth` input channels.
class Weights {
 public:
  Weights(const Tensor& values, std::int64_t groups);

  std::int64_t channels() const { return depth_ * groups_; }

  /// Subtracts each row's mean from the row, if some row of the matrix is nearly constant, as in a language
  /// model's last layer. The product must then add `x·centres()` to every column.
  void centre();
  const ByChannel& centres() const { return centres_; }

  /// Raises the magnitudes to those of these weights, and adds to the sums of squares.
  void measure_channels(ChannelSizes& sizes) const;
  /// Estimates, for each candidate input, the squared error that rounding the weights adds to a row of the
  /// result.
  std::vector<double> estimate_errors(const Encoding& encoding, std::span<const InputChannels> inputs) const;
  EncodedWeights encode(const Encoding& encoding, const InputChannels& input) const;

 private:
  class Panel;

  Integers shape_;
  /// [taps * depth, columns]
  Tensor matrix_;
  std::int64_t depth_;
  std::int64_t groups_;
  ByChannel centres_;
};

ChannelSizes measure_channels(std::span<const Weights> readers);

}  // namespace ingot::quantization
