#pragma once

#include <optional>
#include <string>

#include "support/tensor.hpp"

namespace ingot::driver {

/// Room for sums in another order, and for fused operators that round less often.
double usual_tolerance(DType dtype);

/// How `actual` differs from the interpreter's `expected`, as the rest of a sentence about it. Nothing if
/// they agree. `tolerance` is as for `check`.
std::optional<std::string> compare(const Tensor& actual, const Tensor& expected,
                                   std::optional<double> tolerance);

}  // namespace ingot::driver
