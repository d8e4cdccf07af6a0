// Where a model's time goes, and how that compares with the least that this machine could take.
#pragma once

#include "driver/measure/timed_model.hpp"

namespace ingot::measure {

/// Runs the model once, and then again while `continues(runs, seconds)`.
ProfileReport profile(TimedModel& model, Inputs inputs, const cpu::Target& target,
                      FunctionRef<bool(std::int64_t, double)> continues);

}  // namespace ingot::measure
