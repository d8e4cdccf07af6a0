#pragma once

#include "driver/measure/comparison.hpp"
#include "driver/tuning_records.hpp"

namespace ingot::measure {

/// All that the tuner knows of the world.
struct Laboratory {
  std::function<Variant(const driver::Answers&)> compile;
  /// Of the budget. It may drop to nothing at any time.
  std::function<double()> seconds_left;
  std::function<void(const std::string& line)> report;
};

struct Tuning {
  /// The answers to record. With them the whole model is faster than before, and than with no answers.
  driver::Answers found;
  /// The answers that the model offers besides those it had, and how many of them were timed.
  std::int64_t alternatives = 0;
  std::int64_t tried = 0;
  /// A run with no answers, and one with those that were known or found.
  double untuned_seconds = 0;
  double tuned_seconds = 0;
};

/// Looks for better answers than the `known` ones. The first compile and the last comparison are made
/// whatever the budget.
Tuning tune(const Laboratory& laboratory, const driver::Answers& known);

}  // namespace ingot::measure
