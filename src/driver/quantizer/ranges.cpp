#include "driver/quantizer/ranges.hpp"

#include <cmath>
#include <numeric>

namespace ingot::quantization {
namespace {

/// A histogram bin that is not empty.
struct Bin {
  double value;
  /// The fraction of all elements that are in the bin.
  double share;
};
using Bins = std::vector<Bin>;

Bins bins_of(const Statistics& statistics) {
  const Interval seen = statistics.interval();
  const auto elements = static_cast<double>(statistics.rows * statistics.channels());
  Bins bins;
  for (double centre = (statistics.bin_width() / 2) - statistics.reach;
       const auto count : statistics.counts) {
    if (count > 0)
      bins.push_back(
          {std::clamp<double>(centre, seen.low, seen.high), static_cast<double>(count) / elements});
    centre += statistics.bin_width();
  }
  return bins;
}

/// Returns by how many steps of the grid a value exceeds the quantized range. It is negative below the range.
double clipped_steps(double value, Grid grid, const QuantRange& range) {
  const double quantized = (value / grid.scale) + grid.zero_point;
  return quantized - std::clamp<double>(quantized, range.lowest, range.highest);
}

double squared_error(const Bins& bins, Grid grid, const QuantRange& range) {
  constexpr double rounding = 1.0 / 12;  // the variance of uniform rounding error, in squared steps
  double total = 0;
  for (const auto& [value, share] : bins) {
    const double clipped = clipped_steps(value, grid, range);
    total += share * (rounding + (clipped * clipped));
  }
  return total * grid.scale * grid.scale;
}

/// Returns the Kullback-Leibler divergence of Q from P, as in TensorRT's entropy calibration. P is the
/// histogram with the clipped mass added to its ends. Q is the histogram of the unclipped values, averaged
/// over the bins of each quantized value.
double divergence(const Bins& bins, Grid grid, const QuantRange& range) {
  const auto overshoot = [&](const Bin& bin) { return std::round(clipped_steps(bin.value, grid, range)); };
  const auto kept = std::ranges::equal_range(bins, 0.0, {}, overshoot);
  if (kept.empty()) return std::numeric_limits<double>::infinity();
  const auto share_of = [](auto begin, auto end) {
    return std::accumulate(begin, end, 0.0, [](double sum, const Bin& bin) { return sum + bin.share; });
  };
  const double below = share_of(bins.begin(), kept.begin());
  const double inside = share_of(kept.begin(), kept.end());
  const double above = share_of(kept.end(), bins.end());

  const auto level_of = [&](const Bin& bin) { return std::rint(bin.value / grid.scale); };
  double total = 0;
  for (auto bin = kept.begin(); bin != kept.end();) {
    const auto end =
        std::find_if(bin, kept.end(), [&](const Bin& next) { return level_of(next) != level_of(*bin); });
    const double q = share_of(bin, end) / static_cast<double>(end - bin) / inside;
    for (; bin != end; ++bin) {
      const double clipped = (bin == kept.begin() ? below : 0) + (bin + 1 == kept.end() ? above : 0);
      const double p = (bin->share + clipped) / (below + inside + above);
      total += p * std::log(p / q);
    }
  }
  return total;
}

/// Searches for the clipping interval of least cost. It shrinks the observed interval by up to a factor of
/// 16: both ends together, and then each end alone.
Interval least_costly(const Statistics& statistics, const Encoding& encoding,
                      double (*cost)(const Bins&, Grid, const QuantRange&)) {
  constexpr int trials = 64;
  const Bins bins = bins_of(statistics);
  const Interval seen = statistics.interval();
  Interval best = seen;
  double least = cost(bins, grid_over(best, encoding), QuantRange(encoding));
  for (const auto& [moves_low, moves_high] : {std::pair{true, true}, {true, false}, {false, true}}) {
    for (int trial = 0; trial <= trials; ++trial) {
      const float kept = std::exp2(-4.0F * static_cast<float>(trial) / trials);
      const Interval candidate{moves_low ? seen.low * kept : best.low,
                               moves_high ? seen.high * kept : best.high};
      if (const double next = cost(bins, grid_over(candidate, encoding), QuantRange(encoding));
          next < least) {
        least = next;
        best = candidate;
      }
    }
  }
  return best;
}

/// Returns the interval that omits the fraction `share` of the nonzero elements at each end.
Interval without_tails(const Statistics& statistics, double share) {
  const Bins bins = bins_of(statistics);
  const auto past_tail = [&](auto bin, const auto& end) {
    for (double left = share * statistics.nonzero_share(); bin != end; ++bin) {
      left -= bin->share;
      if (left < 0) return bin->value;
    }
    return 0.0;
  };
  const Interval seen = statistics.interval();
  const double margin = statistics.bin_width() / 2;
  return {std::clamp(static_cast<float>(past_tail(bins.begin(), bins.end()) - margin), seen.low, 0.0F),
          std::clamp(static_cast<float>(past_tail(bins.rbegin(), bins.rend()) + margin), 0.0F, seen.high)};
}

struct Method {
  std::string_view name;
  Interval (*choose)(const Statistics& statistics, const Encoding& encoding, double percentile);
};

constexpr std::array<Method, 4> methods{{
    {"minmax", [](const Statistics& seen, const Encoding&, double) { return seen.interval(); }},
    {"percentile", [](const Statistics& seen, const Encoding&,
                      double kept) { return without_tails(seen, 1 - (kept / 100)); }},
    {"kl", [](const Statistics& seen, const Encoding& encoding,
              double) { return least_costly(seen, encoding, divergence); }},
    {"mse", [](const Statistics& seen, const Encoding& encoding,
               double) { return least_costly(seen, encoding, squared_error); }},
}};

}  // namespace

const std::vector<std::string>& method_names() {
  static const auto names = mapped(methods, [](const Method& method) { return std::string(method.name); });
  return names;
}

Interval choose_interval(const Statistics& statistics, const Scheme& scheme) {
  return std::ranges::find(methods, scheme.method, &Method::name)
      ->choose(statistics, scheme.activations.value(), scheme.percentile);
}

double least_noise(const Statistics& statistics, const Encoding& encoding) {
  const Grid grid = grid_over(least_costly(statistics, encoding, squared_error), encoding);
  return squared_error(bins_of(statistics), grid, QuantRange(encoding));
}

}  // namespace ingot::quantization
