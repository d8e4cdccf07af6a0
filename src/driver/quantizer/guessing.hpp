#pragma once

#include "driver/quantizer/weights.hpp"

namespace ingot::quantization {

/// What the model itself tells of the input `x` of some layers, for want of statistics.
InputChannels guess_input(graph::Term x, std::span<const Weights> readers);

}  // namespace ingot::quantization
