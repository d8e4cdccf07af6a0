#pragma once

#include "driver/quantizer/statistics.hpp"
#include "driver/quantizer/weights.hpp"

namespace ingot::quantization {

/// What a layer's weights should know of its input, before any smoothing.
InputChannels describe_input(const Statistics& statistics, const Scheme& scheme);

/// The factors by which to divide the channels of an input, and to multiply the weights of all `readers`.
/// There are none if that would not pay.
ByChannel choose_smoothing(const Statistics& statistics, const Scheme& scheme,
                           std::span<const Weights> readers);

/// What covers the input once it is divided.
Interval smoothed_interval(const Statistics& statistics, const Encoding& encoding, const ByChannel& factors);

}  // namespace ingot::quantization
