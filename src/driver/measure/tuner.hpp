// The autotuner, which times a model's candidate plans and returns those that beat the cost model's picks.
#pragma once

#include "driver/measure/comparison.hpp"
#include "driver/tuning_records.hpp"
#include "ingot/tools/reports.hpp"

namespace ingot::measure {

/// The tuner's only access to the compiler, the clock and the user, so that tests can simulate all three.
struct TuningEnvironment {
  std::function<Trial(const driver::Decisions&)> compile;
  /// Returns what is left of the time budget. An interrupt may make it 0 at any time.
  std::function<double()> seconds_left;
  std::function<void(const std::string& line)> report;
};

/// Looks for better decisions than the `known` ones. The first compile and the last comparison are made
/// whatever the budget. The report's `stored` has the decisions to record: with them the whole model is
/// faster than before, and than with no records. The caller sets its `threads` and `file`.
TuningReport tune(const TuningEnvironment& environment, const driver::Decisions& known);

}  // namespace ingot::measure
