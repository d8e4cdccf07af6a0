// Differential testing of compiled code against the interpreter, with bisection to find where they differ.
#pragma once

#include "driver/pipeline.hpp"
#include "ingot/tools/reports.hpp"

namespace ingot::driver {

/// Returns the first difference, if there is one. Floats agree if they are within `tolerance` times the
/// largest magnitude in their tensor, and the default tolerance depends on their dtype. Other values must be
/// equal. `source` returns a fresh copy of the specialized function. `inputs` must fit the signature. Throws
/// if the interpreter fails on them.
std::optional<Difference> check(FunctionRef<graph::Function()> source, const Options& options,
                                const Pipeline& pipeline, const std::vector<Tensor>& inputs,
                                std::optional<double> tolerance = {});

}  // namespace ingot::driver
