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

/// Returns a tolerance that allows for reordered sums, and for fused operators that round less often.
double default_tolerance(DType dtype);

/// Describes how `actual` differs from the interpreter's `expected`, in words that follow the output's name,
/// or returns nothing if they agree. `tolerance` is as for `check`.
std::optional<std::string> compare(const Tensor& actual, const Tensor& expected,
                                   std::optional<double> tolerance);

}  // namespace ingot::driver
