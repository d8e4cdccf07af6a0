// Where a model's time goes, and how that compares with the least that this machine could take.
#pragma once

#include "driver/measure/roofline.hpp"
#include "driver/measure/timed_model.hpp"

namespace ingot::measure {

struct Profile {
  struct Row {
    /// Of one run, with the median of its time.
    Tally tally;
    /// The least time that its arithmetic could take, and the least that its bytes could.
    double arithmetic_seconds = 0;
    double memory_seconds = 0;
  };

  std::int64_t runs = 0;
  /// The median of whole runs.
  double seconds = 0;
  /// One for each site.
  std::vector<Row> rows;
  /// Of the quickest run.
  std::vector<Event> events;
  Roofline roofline;
};

/// Runs the model once, and then while `goes_on(runs, seconds)`.
Profile profile(TimedModel& model, Inputs inputs, const cpu::Target& target,
                FunctionRef<bool(std::int64_t, double)> goes_on);

}  // namespace ingot::measure
