// A compiled model whose runs report the time and the work of each kernel.
#pragma once

#include <chrono>

#include "driver/measure/call_sites.hpp"
#include "driver/measure/comparison.hpp"
#include "driver/pipeline.hpp"
#include "runtime/module/module.hpp"

namespace ingot::measure {

using Clock = std::chrono::steady_clock;
using Inputs = std::span<const runtime::Input>;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Returns the lower median. `values` must not be empty.
double median(std::vector<double> values);

/// The sums over all the calls of a site in one run.
struct SiteTotals {
  std::int64_t calls = 0;
  double seconds = 0;
  double operations = 0;
  double performed_operations = 0;
  double weight_bytes = 0;
  double activation_bytes = 0;
};

struct TimedRun {
  static constexpr std::size_t most_calls = 100'000;

  double seconds = 0;
  /// The totals of each site.
  std::vector<SiteTotals> totals;
  /// The first calls, in order.
  std::vector<ProfileReport::Call> timeline;
};

/// A compiled model that times its kernels. The kernels are those of an ordinary compile. Only the entry
/// point is instrumented.
class TimedModel {
 public:
  /// Throws if this machine cannot run the pipeline's target.
  TimedModel(graph::Function function, const driver::Options& options, driver::Pipeline pipeline,
             std::int64_t threads);

  const std::vector<CallSite>& sites() const { return sites_; }
  const runtime::Module& module() const { return module_; }

  /// The result is valid until the next run.
  const TimedRun& run(Inputs inputs);

 private:
  void on_mark(std::int64_t number, const std::int64_t* values);

  std::vector<CallSite> sites_;
  runtime::Module module_;
  runtime::Context context_;
  std::vector<runtime::Scratch> outputs_;

  TimedRun run_;
  Clock::time_point start_;
  ProfileReport::Call call_;
};

/// Finds where the model's time goes (profile.cpp). It runs once, and then while `continues(runs, seconds)`.
ProfileReport profile(TimedModel& model, Inputs inputs, const cpu::Target& target,
                      FunctionRef<bool(std::int64_t, double)> continues);

/// Compiles one of the autotuner's trials (trial.cpp), with these decisions in place of the options' records.
/// The inputs must outlive the result. Throws if their dims differ from the typical ones, under which the
/// decisions would be recorded.
Trial compile_trial(graph::Function specialized, const driver::Options& options,
                    const driver::Decisions& decisions, Inputs inputs, std::int64_t threads);

}  // namespace ingot::measure
