// Where a model's time goes, and how that compares with the least that this machine could take.
#pragma once

#include "driver/measure/roofline.hpp"
#include "driver/measure/timed_model.hpp"

namespace ingot::measure {

struct Profile {
  struct KernelTime {
    /// The totals of one run. Their `seconds` is the median over all runs.
    SiteTotals tally;
    /// The roofline's lower bounds on the time, from the arithmetic and from the memory traffic.
    double arithmetic_seconds = 0;
    double memory_seconds = 0;
  };

  std::int64_t runs = 0;
  /// The median time of a whole run.
  double seconds = 0;
  /// The time of each site.
  std::vector<KernelTime> rows;
  /// The events of the quickest run.
  std::vector<Event> events;
  Roofline roofline;
};

/// Runs the model once, and then again while `continues(runs, seconds)`.
Profile profile(TimedModel& model, Inputs inputs, const cpu::Target& target,
                FunctionRef<bool(std::int64_t, double)> continues);

}  // namespace ingot::measure
