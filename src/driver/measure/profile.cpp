// A kernel's memory bound depends on which cache holds its data, and so on the *reuse distance*: the bytes
// that are read between two reads of the same byte. At best, its activations were written just before it, so
// their distance is their own size. Its weights were last read a whole run ago or, in a loop, one iteration
// ago.
#include "driver/measure/timed_model.hpp"

#include <map>

#include "driver/measure/roofline.hpp"

namespace ingot::measure {
namespace {

double ratio(double numerator, double denominator) { return denominator > 0 ? numerator / denominator : 0; }

double per_call(const SiteTotals& totals, double sum) {
  return ratio(sum, static_cast<double>(totals.calls));
}

/// Adds the roofline to a report, and a row for each site.
void add_kernels(ProfileReport& report, const std::vector<CallSite>& sites,
                 const std::vector<SiteTotals>& all, const cpu::Target& target) {
  std::map<std::size_t, double> weights_by_loop;
  double largest = 0;
  double kernels_seconds = 0;
  for (std::size_t i = 0; const SiteTotals& totals : all) {
    double& weights = weights_by_loop[sites[i++].loop];
    // Sites may share some of their weights.
    weights =
        std::min(static_cast<double>(report.weight_bytes), weights + per_call(totals, totals.weight_bytes));
    largest = std::max({largest, weights, per_call(totals, totals.activation_bytes)});
    kernels_seconds += totals.seconds;
  }

  report.roofline = measure_roofline(target, report.threads, largest);
  for (std::size_t i = 0; const SiteTotals& totals : all) {
    const CallSite& site = sites[i++];
    const double arithmetic_seconds = totals.performed_operations / report.roofline.flops_per_second;
    const double memory_seconds =
        (totals.weight_bytes / bandwidth_at(report.roofline, weights_by_loop[site.loop])) +
        (totals.activation_bytes / bandwidth_at(report.roofline, per_call(totals, totals.activation_bytes)));
    ProfileReport::Kernel& row = report.kernels.emplace_back(site.row);
    row.calls = totals.calls;
    row.seconds = totals.seconds;
    row.share = ratio(row.seconds, kernels_seconds);
    row.flops = totals.operations;
    row.flops_per_second = ratio(row.flops, row.seconds);
    row.bytes = totals.weight_bytes + totals.activation_bytes;
    row.weight_bytes = totals.weight_bytes;
    row.bytes_per_second = ratio(row.bytes, row.seconds);
    row.bound = arithmetic_seconds > memory_seconds ? "compute" : "memory";
    row.roofline_share = ratio(std::max(arithmetic_seconds, memory_seconds), row.seconds);
    report.flops += row.flops;
    report.roofline_share += ratio(std::max(arithmetic_seconds, memory_seconds), report.seconds);
  }
}

}  // namespace

ProfileReport profile(TimedModel& model, Inputs inputs, const cpu::Target& target,
                      FunctionRef<bool(std::int64_t, double)> continues) {
  std::vector<double> runs;
  std::vector<std::vector<double>> times(model.sites().size());
  TimedRun quickest;
  for (const Clock::time_point start = Clock::now();
       runs.empty() || continues(std::ssize(runs), seconds_since(start));) {
    const TimedRun& run = model.run(inputs);
    if (runs.empty() || run.seconds < quickest.seconds) quickest = run;
    runs.push_back(run.seconds);
    for (std::size_t site = 0; site < times.size(); ++site) times[site].push_back(run.totals[site].seconds);
  }
  for (std::size_t site = 0; site < times.size(); ++site) quickest.totals[site].seconds = median(times[site]);

  ProfileReport report{.target = target.name,
                       .processor = target.tuning,
                       .threads = model.module().threads(),
                       .runs = std::ssize(runs),
                       .seconds = median(runs),
                       .weight_bytes = model.module().image().weights().size(),
                       .timeline = std::move(quickest.timeline)};
  add_kernels(report, model.sites(), quickest.totals, target);
  return report;
}

}  // namespace ingot::measure
