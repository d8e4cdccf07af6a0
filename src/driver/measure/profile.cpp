// A kernel's memory bound depends on which cache holds its data, and so on the *reuse distance*: the bytes
// that are read between two reads of the same byte. At best, its activations were written just before it, so
// their distance is their own size. Its weights were last read a whole run ago or, in a loop, one iteration
// ago.
#include "driver/measure/profile.hpp"

#include <map>

namespace ingot::measure {
namespace {

double per_call(const SiteTotals& tally, double total) {
  return total / static_cast<double>(std::max<std::int64_t>(tally.calls, 1));
}

void add_ceilings(Profile& profile, const TimedModel& model, const cpu::Target& target) {
  const auto all_weights = static_cast<double>(model.module().image().weights().size());
  std::map<std::size_t, double> weights_by_loop;
  double largest = 0;
  for (std::size_t site = 0; site < profile.rows.size(); ++site) {
    const SiteTotals& tally = profile.rows[site].tally;
    double& weights = weights_by_loop[model.sites()[site].loop];
    weights = std::min(all_weights, weights + per_call(tally, tally.weight_bytes));  // sites may share some
    largest = std::max({largest, weights, per_call(tally, tally.activation_bytes)});
  }

  const Roofline& roofline = profile.roofline = measure_roofline(target, model.module().threads(), largest);
  for (std::size_t site = 0; site < profile.rows.size(); ++site) {
    auto& [tally, arithmetic_seconds, memory_seconds] = profile.rows[site];
    arithmetic_seconds = tally.performed_operations / roofline.operations_per_second;
    memory_seconds =
        (tally.weight_bytes / roofline.bandwidth_at(weights_by_loop[model.sites()[site].loop])) +
        (tally.activation_bytes / roofline.bandwidth_at(per_call(tally, tally.activation_bytes)));
  }
}

}  // namespace

Profile profile(TimedModel& model, Inputs inputs, const cpu::Target& target,
                FunctionRef<bool(std::int64_t, double)> continues) {
  std::vector<double> totals;
  std::vector<std::vector<double>> times(model.sites().size());
  TimedRun quickest;
  for (const Clock::time_point start = Clock::now();
       totals.empty() || continues(std::ssize(totals), seconds_since(start));) {
    const TimedRun& run = model.run(inputs);
    if (totals.empty() || run.seconds < quickest.seconds) quickest = run;
    totals.push_back(run.seconds);
    for (std::size_t site = 0; site < times.size(); ++site) times[site].push_back(run.tallies[site].seconds);
  }

  Profile result{.runs = std::ssize(totals), .seconds = median(totals), .events = std::move(quickest.events)};
  for (std::size_t site = 0; site < times.size(); ++site) {
    quickest.tallies[site].seconds = median(times[site]);
    result.rows.push_back({quickest.tallies[site]});
  }
  add_ceilings(result, model, target);
  return result;
}

}  // namespace ingot::measure
