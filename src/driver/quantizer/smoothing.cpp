// Smoothing, as in SmoothQuant. A transformer's activations have a few channels that are tens of times larger
// than the rest, and one scale for the tensor spends most of its range on those. Since x·w = (x / s)·(s * w)
// for any factor s of each channel, part of the imbalance can move into the weights:
//
//   s = size(x's channel)^a / size(w's row)^(1 - a)
//
// For a few strengths `a`, and for no smoothing, this file estimates the squared error that rounding both
// operands adds to the product, and picks the smallest.
#include "driver/quantizer/smoothing.hpp"

#include <cmath>

#include "driver/quantizer/ranges.hpp"

namespace ingot::quantization {
namespace {

/// A strength below 1 leaves a channel headroom for larger values than calibration saw.
constexpr std::array strengths{0.3F, 0.5F, 0.7F};
/// The factor by which smoothing must reduce the error. The estimates favour smoothing, because it is fitted
/// more closely to the data.
constexpr double least_gain = 1.25;

/// Returns the sizes relative to the largest. Each is at least `floor`, since a channel that was nearly zero
/// in calibration may not stay so.
ByChannel relative(ByChannel sizes, float floor) {
  const float greatest = std::max(std::ranges::max(sizes), least_scale);
  for (float& size : sizes) size = std::max(size / greatest, floor);
  return sizes;
}

ByChannel by_channel(const Statistics& statistics, const auto& number) {
  return mapped(count_from(0, std::ssize(statistics.lows)),
                [&](std::int64_t k) { return static_cast<float>(number(k)); });
}

/// Returns the factor by which to widen each channel's observed range. A channel's extremes come from far
/// fewer elements than the tensor's, so other data will exceed them. The margin grows if there were few rows,
/// or if most elements are zero, as after a ReLU.
float headroom_for(const Statistics& statistics) {
  return static_cast<float>(1 + (12 / std::sqrt(statistics.rows)) + (8 * (1 - statistics.nonzero_share())));
}

}  // namespace

InputChannels describe_input(const Statistics& statistics, const Scheme& scheme) {
  // Bias correction cancels the mean of the calibration data, but not quite the mean of other data.
  constexpr double corrected = 0.95;
  const double share = scheme.bias_correction ? corrected : 0;
  return {.means = by_channel(statistics, [&](std::size_t k) { return statistics.mean(k); }),
          .importances = by_channel(statistics, [&](std::size_t k) {
            return std::max(statistics.mean_square(k) - (share * std::pow(statistics.mean(k), 2)), 0.0);
          })};
}

Interval smoothed_interval(const Statistics& statistics, const Encoding& encoding, const ByChannel& factors) {
  const float headroom = encoding.by == "channel" ? 1 : headroom_for(statistics);
  const Interval whole = statistics.interval();
  Interval all;
  for (std::size_t k = 0; k < factors.size(); ++k) {
    all.low = std::min(all.low, std::max(statistics.lows[k] * headroom, whole.low) / factors[k]);
    all.high = std::max(all.high, std::min(statistics.highs[k] * headroom, whole.high) / factors[k]);
  }
  return all;
}

ByChannel choose_smoothing(const Statistics& statistics, const Scheme& scheme,
                           std::span<const Weights> readers) {
  constexpr float floor = 1.0F / 256;
  const InputChannels plain = describe_input(statistics, scheme);
  const std::optional<Encoding> activations = rounds_by_blocks(scheme) ? std::nullopt : scheme.activations;
  ByChannel input_sizes = relative(by_channel(statistics,
                                              [&](std::size_t k) {
                                                return activations ? statistics.interval(k).magnitude()
                                                                   : std::sqrt(plain.importances[k]);
                                              }),
                                   floor);
  if (activations && activations->by == "channel") return input_sizes;

  const auto [magnitudes, squares] = measure_channels(readers);
  const ByChannel weight_sizes = relative(magnitudes, floor);

  std::vector<InputChannels> candidates(strengths.size() + 1, plain);
  for (std::size_t n = 0; n < strengths.size(); ++n) {
    candidates[n + 1].factors = by_channel(statistics, [&](std::size_t k) {
      return std::pow(input_sizes[k], strengths[n]) / std::pow(weight_sizes[k], 1 - strengths[n]);
    });
  }

  std::vector<double> errors = mapped(candidates, [&](const InputChannels& candidate) {
    if (!activations) return 0.0;
    const ByChannel& factors = candidate.factors;
    double amplified = 0;
    for (std::size_t k = 0; k < squares.size(); ++k)
      amplified += squares[k] * (factors.empty() ? 1 : factors[k] * factors[k]);
    if (factors.empty()) return amplified * least_noise(statistics, *activations);
    const double step = grid_over(smoothed_interval(statistics, *activations, factors), *activations).scale;
    // Uniform rounding error has the variance step² / 12.
    return amplified * statistics.nonzero_share() * step * step / 12;
  });
  for (const Weights& weights : readers)
    std::ranges::transform(errors, weights.estimate_errors(scheme.weights, candidates), errors.begin(),
                           std::plus());
  errors[0] /= least_gain;
  return candidates[std::ranges::min_element(errors) - errors.begin()].factors;
}

}  // namespace ingot::quantization
