// The calibration methods: from an activation's histogram to the interval that its codes cover.
#pragma once

#include "driver/quantizer/statistics.hpp"

namespace ingot::quantization {

const std::vector<std::string>& method_names();

/// By the scheme's method, for its encoding of activations.
Interval choose_interval(const Statistics& statistics, const Scheme& scheme);

/// The mean square error of an element, at the interval where that is least.
double least_noise(const Statistics& statistics, const Encoding& encoding);

}  // namespace ingot::quantization
