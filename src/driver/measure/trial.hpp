// Compiles one of the autotuner's trials: a timed model, with the choices that its compile made.
#pragma once

#include "driver/measure/comparison.hpp"
#include "driver/measure/timed_model.hpp"

namespace ingot::measure {

/// Compiles a function with these decisions in place of its options' records. The inputs must outlive the
/// result. Throws if their dims differ from the typical ones, under which the decisions would be recorded.
Trial compile_trial(graph::Function specialized, const driver::Options& options,
                    const driver::Decisions& decisions, Inputs inputs, std::int64_t threads);

}  // namespace ingot::measure
