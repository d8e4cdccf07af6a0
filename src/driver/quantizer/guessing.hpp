// A substitute for calibration statistics when there is no data.
#pragma once

#include "driver/quantizer/weights.hpp"

namespace ingot::quantization {

/// Estimates smoothing factors and importances for `x`, the input of some layers, from the model alone.
InputChannels guess_input(graph::Term x, std::span<const Weights> readers);

}  // namespace ingot::quantization
