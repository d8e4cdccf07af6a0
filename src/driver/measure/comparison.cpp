#include "driver/measure/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "driver/measure/timed_model.hpp"

namespace ingot::measure {
namespace {

constexpr std::size_t fewest_pairs = 7;
constexpr std::size_t most_pairs = 101;
/// A sample of a quick model is several runs, because the first finds the caches as the other trial left
/// them.
constexpr double shortest_sample_seconds = 0.03;
constexpr int most_runs_in_sample = 20;

/// Returns the least time of each kernel over a few runs, and adds the time of those runs to `spent`.
Timing take_sample(const Trial& trial, double& spent) {
  Timing best = trial.run();
  double taken = best.whole;
  for (int runs = 1; runs < most_runs_in_sample && taken < shortest_sample_seconds; ++runs) {
    const Timing next = trial.run();
    taken += next.whole;
    best.whole = std::min(best.whole, next.whole);
    std::ranges::transform(best.kernels, next.kernels, best.kernels.begin(), std::ranges::min);
  }
  spent += taken;
  return best;
}

/// Returns the median ratio and its upper confidence bound, by the sign test: the number of ratios below the
/// true median is binomial, with a standard deviation of sqrt(n) / 2.
Ratio summarize(const std::vector<double>& baseline, const std::vector<double>& challenger) {
  std::vector<double> ratios(challenger.size());
  std::ranges::transform(challenger, baseline, ratios.begin(),
                         [](double a, double b) { return b > 0 ? a / b : 1; });
  std::ranges::sort(ratios);
  constexpr double deviations = 1.645;  // the 95th percentile of the normal distribution
  const auto count = static_cast<double>(ratios.size());
  return {ratios[ratios.size() / 2],
          ratios[static_cast<std::size_t>((count + (deviations * std::sqrt(count))) / 2)]};
}

/// Adds the kernels that hold any of `nodes`, and their other nodes. Returns whether there were any to add.
bool include_kernels(const Trial& trial, std::set<std::size_t>& kernels, std::set<std::string>& nodes) {
  const std::size_t before = kernels.size();
  for (std::size_t i = 0; i < trial.kernels.size(); ++i) {
    const Labels& held = trial.kernels[i];
    const auto is_wanted = [&](const std::string& node) { return nodes.contains(node); };
    if (std::ranges::any_of(held, is_wanted) && kernels.insert(i).second)
      nodes.insert(held.begin(), held.end());
  }
  return kernels.size() > before;
}

std::vector<double> totals_of(const std::vector<Timing>& timings, const std::set<std::size_t>& kernels) {
  return mapped(timings, [&](const Timing& timing) {
    double total = 0;
    for (const std::size_t kernel : kernels) total += timing.kernels[kernel];
    return total;
  });
}

std::vector<double> wholes_of(const std::vector<Timing>& timings) {
  return mapped(timings, std::mem_fn(&Timing::whole));
}

}  // namespace

Comparison::Comparison(const Trial& baseline, const Trial& challenger, double seconds)
    : baseline_(baseline), challenger_(challenger) {
  double spent = 0;
  for (std::size_t pair = 0; pair < fewest_pairs || (pair < most_pairs && spent < seconds); ++pair) {
    baseline_timings_.push_back(take_sample(baseline, spent));
    challenger_timings_.push_back(take_sample(challenger, spent));
  }
}

double Comparison::expected_seconds(double run_seconds, double seconds) {
  const double pair = 2 * std::min(run_seconds * most_runs_in_sample, run_seconds + shortest_sample_seconds);
  return std::clamp(seconds, fewest_pairs * pair, most_pairs * pair);
}

Ratio Comparison::whole_ratio() const {
  return summarize(wholes_of(baseline_timings_), wholes_of(challenger_timings_));
}

double Comparison::baseline_seconds() const { return median(wholes_of(baseline_timings_)); }

Ratio Comparison::ratio_for(const Labels& nodes) const {
  std::set<std::string> all(nodes.begin(), nodes.end());
  std::set<std::size_t> baseline_kernels;
  std::set<std::size_t> challenger_kernels;
  while (include_kernels(baseline_, baseline_kernels, all) ||
         include_kernels(challenger_, challenger_kernels, all)) {
  }
  return summarize(totals_of(baseline_timings_, baseline_kernels),
                   totals_of(challenger_timings_, challenger_kernels));
}

}  // namespace ingot::measure
