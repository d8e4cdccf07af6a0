#pragma once

#include <chrono>

#include "driver/measure/sites.hpp"
#include "driver/pipeline.hpp"
#include "runtime/module/module.hpp"

namespace ingot::measure {

using Clock = std::chrono::steady_clock;
using Inputs = std::span<const runtime::Input>;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// The middle one, or the lower of the two in the middle. There must be some.
double median(std::vector<double> values);

/// One call of a site. Times are in seconds, from the start of the run.
struct Event {
  std::size_t site;
  double start;
  double seconds;
  Figures figures;
};

/// All the calls of a site in one run.
struct Tally {
  std::int64_t calls = 0;
  double seconds = 0;
  double operations = 0;
  double performed_operations = 0;
  double weight_bytes = 0;
  double activation_bytes = 0;
};

struct Run {
  static constexpr std::size_t most_events = 100'000;

  double seconds = 0;
  /// One for each site.
  std::vector<Tally> tallies;
  /// The first calls, in order.
  std::vector<Event> events;
};

/// A model whose kernels are those of an ordinary compile, and whose runs say what each one took.
class TimedModel {
 public:
  /// Throws if this machine cannot run the pipeline's target.
  TimedModel(graph::Function function, const driver::Options& options, driver::Pipeline pipeline,
             std::int64_t threads);

  const std::vector<Site>& sites() const { return sites_; }
  const runtime::Module& module() const { return module_; }

  /// The result is valid until the next run.
  const Run& run(Inputs inputs);

 private:
  void hear(std::int64_t number, const std::int64_t* values);

  std::vector<Site> sites_;
  runtime::Module module_;
  runtime::Context context_;
  std::vector<runtime::Scratch> outputs_;

  Run run_;
  Clock::time_point start_;
  Event current_{};
};

}  // namespace ingot::measure
