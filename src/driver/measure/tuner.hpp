// The autotuner, which times a model's candidate plans and returns those that beat the cost model's picks.
#pragma once

#include "driver/measure/comparison.hpp"
#include "driver/tuning_records.hpp"

namespace ingot::measure {

/// The tuner's only access to the compiler, the clock and the user, so that tests can simulate all three.
struct TuningEnvironment {
  std::function<Trial(const driver::Decisions&)> compile;
  /// Returns what is left of the time budget. An interrupt may make it 0 at any time.
  std::function<double()> seconds_left;
  std::function<void(const std::string& line)> report;
};

struct TuningResult {
  /// The decisions to record. With them the whole model is faster than before, and than with no records.
  driver::Decisions found;
  /// The number of candidates besides those in use, and how many of them were timed.
  std::int64_t alternatives = 0;
  std::int64_t tried = 0;
  /// The time of a run without any decisions, and with the known and the found ones.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
};

/// Looks for better decisions than the `known` ones. The first compile and the last comparison are made
/// whatever the budget.
TuningResult tune(const TuningEnvironment& environment, const driver::Decisions& known);

}  // namespace ingot::measure
