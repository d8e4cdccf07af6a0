#include "driver/quantizer/statistics.hpp"

#include <cmath>
#include <numeric>

namespace ingot::quantization {
namespace {

/// Widens the histogram until it covers `magnitude`. Doubling the reach merges pairs of bins exactly, so the
/// counts do not depend on the order of the data.
void widen(Statistics& statistics, float magnitude) {
  if (statistics.reach == 0) statistics.reach = std::exp2(std::ilogb(std::max(magnitude, least_scale)));
  for (; statistics.reach <= magnitude; statistics.reach *= 2) {
    Integers merged(Statistics::bins);
    for (std::int64_t bin = 0; bin < Statistics::bins; ++bin)
      merged[(Statistics::bins / 4) + (bin / 2)] += statistics.counts[bin];
    statistics.counts = std::move(merged);
  }
}

}  // namespace

bool Statistics::add(std::span<const float> values, std::size_t channels) {
  invariant(rows == 0 || channels == this->channels(), "an activation's channels vary");
  if (values.empty()) return true;
  for (auto* extremes : {&lows, &highs}) extremes->resize(channels);
  for (auto* totals : {&sums, &squares}) totals->resize(channels);
  for (std::size_t start = 0; start < values.size(); start += channels, ++rows) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const float value = values[start + channel];
      lows[channel] = std::min(lows[channel], value);
      highs[channel] = std::max(highs[channel], value);
      sums[channel] += value;
      squares[channel] += double{value} * value;
    }
  }
  if (!std::ranges::all_of(squares, [](double total) { return std::isfinite(total); })) return false;

  widen(*this, interval().magnitude());
  const double per_unit = 1 / bin_width();
  for (const float value : values) {
    const auto bin = static_cast<std::int64_t>((value + reach) * per_unit);
    counts[bin] += value != 0 ? 1 : 0;
  }
  return true;
}

Interval Statistics::interval() const { return {std::ranges::min(lows), std::ranges::max(highs)}; }

double Statistics::nonzero_share() const {
  return std::accumulate(counts.begin(), counts.end(), 0.0) / static_cast<double>(rows * channels());
}

}  // namespace ingot::quantization
