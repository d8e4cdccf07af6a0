// Arithmetic on a layer's weights. A model has hundreds of millions, so they are read a panel of columns at
// a time, in loops that the C++ compiler vectorizes.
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
  Tensor codes;
  Tensor scales;
  Tensor zero_points;
  ops::Granularity granularity;
  /// For each column, what the product loses if the input is its mean.
  std::vector<double> lost;
  /// As in a `QuantizationReport`.
  double error = 0;
};

/// What a layer's input is like. Any of these may be empty.
struct InputChannels {
  /// The input has been divided by these, so the weights are multiplied by them.
  ByChannel factors;
  // Of the input before that.
  ByChannel means;
  /// What a squared error in the channel's weights costs.
  ByChannel importances;
};

/// Of the weights that each channel of an input meets.
struct ChannelSizes {
  ByChannel magnitudes;
  ByChannel squares;
};

/// [taps..., depth, columns] in f32. Each of `groups` equal runs of columns reads `depth` channels of its
/// own.
class Weights {
 public:
  Weights(const Tensor& values, std::int64_t groups);

  std::int64_t channels() const { return depth_ * groups_; }

  /// If some row of a matrix is nearly constant, as in a language model's last layer, takes each row's mean
  /// out of it. The product must then add `x·centres()` to every column.
  void centre();
  const ByChannel& centres() const { return centres_; }

  /// Raises the magnitudes to those of these weights, and adds to the sums of squares.
  void measure_channels(ChannelSizes& sizes) const;
  /// For each of some inputs: the squared error that rounding the weights would add to a row of the result.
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
