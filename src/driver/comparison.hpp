// Compares a compiled model's output with the interpreter's, within a tolerance.
#pragma once

#include <optional>
#include <string>

#include "support/tensor.hpp"

namespace ingot::driver {

/// Returns a tolerance that allows for reordered sums, and for fused operators that round less often.
double default_tolerance(DType dtype);

/// Describes how `actual` differs from the interpreter's `expected`, in words that follow the output's name,
/// or returns nothing if they agree. `tolerance` is as for `check`.
std::optional<std::string> compare(const Tensor& actual, const Tensor& expected,
                                   std::optional<double> tolerance);

}  // namespace ingot::driver
