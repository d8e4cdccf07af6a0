#pragma once

#include "driver/measure/comparison.hpp"
#include "driver/measure/timed_model.hpp"

namespace ingot::measure {

/// Compiles a program with these answers in place of its options' records. The inputs must outlive the
/// result.
Variant compile_variant(const graph::Program& program, const driver::Options& options,
                        const driver::Answers& answers, Inputs inputs, std::int64_t threads);

}  // namespace ingot::measure
