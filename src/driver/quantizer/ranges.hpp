// The calibration methods (min-max, percentile, KL divergence and mean squared error), which choose an
// activation's clipping interval from its histogram.
#pragma once

#include "driver/quantizer/statistics.hpp"

namespace ingot::quantization {

const std::vector<std::string>& method_names();

/// Chooses the interval by the scheme's method, for the scheme's encoding of activations.
Interval choose_interval(const Statistics& statistics, const Scheme& scheme);

/// Returns an element's mean squared quantization error, at the interval that minimizes it.
double least_noise(const Statistics& statistics, const Encoding& encoding);

}  // namespace ingot::quantization
