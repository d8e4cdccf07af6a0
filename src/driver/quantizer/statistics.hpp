// Running statistics of an activation: per-channel extremes and moments, and a histogram.
#pragma once

#include <span>

#include "driver/quantizer/schemes.hpp"

namespace ingot::quantization {

/// What calibration keeps of one activation. Its size does not grow with the data.
struct Statistics {
  static constexpr std::int64_t bins = 4096;

  std::int64_t rows = 0;
  // These have an element for each channel, which is a position along the last axis. The extremes include
  // zero.
  std::vector<float> lows;
  std::vector<float> highs;
  std::vector<double> sums;
  std::vector<double> squares;
  /// The histogram covers [-reach, reach), where `reach` is a power of two. Any encoding represents zero
  /// exactly, so zeros are not counted.
  double reach = 0;
  Integers counts = Integers(bins);

  /// Adds rows of `channels` values. Returns false if a value is not finite, which leaves the statistics
  /// invalid.
  [[nodiscard]] bool add(std::span<const float> values, std::size_t channels);

  std::size_t channels() const { return lows.size(); }
  Interval interval() const;
  Interval interval(std::size_t channel) const { return {lows[channel], highs[channel]}; }
  double mean(std::size_t channel) const { return sums[channel] / static_cast<double>(rows); }
  double mean_square(std::size_t channel) const { return squares[channel] / static_cast<double>(rows); }
  double bin_width() const { return 2 * reach / bins; }
  /// Returns the fraction of elements that are not zero.
  double nonzero_share() const;
};

}  // namespace ingot::quantization
