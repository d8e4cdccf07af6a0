#include "driver/measure/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "driver/measure/timed_model.hpp"

namespace ingot::measure {
namespace {

constexpr std::size_t fewest_turns = 7;
constexpr std::size_t most_turns = 101;
/// A turn is several runs of a quick model, whose first finds the caches as the other variant left them.
constexpr double shortest_turn = 0.03;
constexpr int most_runs_in_turn = 20;

/// The least time of each kernel. It adds what it took to `spent`.
Timing take_turn(const Variant& variant, double& spent) {
  Timing best = variant.run();
  double taken = best.whole;
  for (int runs = 1; runs < most_runs_in_turn && taken < shortest_turn; ++runs) {
    const Timing next = variant.run();
    taken += next.whole;
    best.whole = std::min(best.whole, next.whole);
    std::ranges::transform(best.kernels, next.kernels, best.kernels.begin(), std::ranges::min);
  }
  spent += taken;
  return best;
}

/// By the sign test: how many ratios lie below the true median is binomial, with a deviation of sqrt(n) / 2.
Ratio summarize(const std::vector<double>& reference, const std::vector<double>& trial) {
  std::vector<double> ratios(trial.size());
  std::ranges::transform(trial, reference, ratios.begin(),
                         [](double a, double b) { return b > 0 ? a / b : 1; });
  std::ranges::sort(ratios);
  constexpr double deviations = 1.645;
  const auto count = static_cast<double>(ratios.size());
  return {ratios[ratios.size() / 2],
          ratios[static_cast<std::size_t>((count + (deviations * std::sqrt(count))) / 2)]};
}

/// Adds the kernels that hold any of `nodes`, and their other nodes. Returns whether there were any to add.
bool take_in(const Variant& variant, std::set<std::size_t>& kernels, std::set<std::string>& nodes) {
  const std::size_t before = kernels.size();
  for (std::size_t i = 0; i < variant.kernels.size(); ++i) {
    const Labels& held = variant.kernels[i];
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
  return mapped(timings, [](const Timing& timing) { return timing.whole; });
}

}  // namespace

Comparison::Comparison(const Variant& reference, const Variant& trial, double seconds)
    : reference_(reference), trial_(trial) {
  double spent = 0;
  for (std::size_t turn = 0; turn < fewest_turns || (turn < most_turns && spent < seconds); ++turn) {
    reference_timings_.push_back(take_turn(reference, spent));
    trial_timings_.push_back(take_turn(trial, spent));
  }
}

double Comparison::expected_seconds(double run_seconds, double seconds) {
  const double turn = 2 * std::min(run_seconds * most_runs_in_turn, run_seconds + shortest_turn);
  return std::clamp(seconds, fewest_turns * turn, most_turns * turn);
}

Ratio Comparison::of_whole() const {
  return summarize(wholes_of(reference_timings_), wholes_of(trial_timings_));
}

double Comparison::reference_seconds() const { return median(wholes_of(reference_timings_)); }

Ratio Comparison::of_nodes(const Labels& nodes) const {
  std::set<std::string> all(nodes.begin(), nodes.end());
  std::set<std::size_t> reference_kernels;
  std::set<std::size_t> trial_kernels;
  while (take_in(reference_, reference_kernels, all) || take_in(trial_, trial_kernels, all)) {
  }
  return summarize(totals_of(reference_timings_, reference_kernels),
                   totals_of(trial_timings_, trial_kernels));
}

}  // namespace ingot::measure
