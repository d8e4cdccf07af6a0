// Per-channel rescaling that moves outliers from a layer's input into its weights (SmoothQuant).
#pragma once

#include "driver/quantizer/statistics.hpp"
#include "driver/quantizer/weights.hpp"

namespace ingot::quantization {

/// Returns the means and importances of an input's channels, before any smoothing.
InputChannels describe_input(const Statistics& statistics, const Scheme& scheme);

/// Returns the factors by which to divide the channels of an input, and to multiply the weights of all
/// `readers`. The result is empty if smoothing would not reduce the error enough.
ByChannel choose_smoothing(const Statistics& statistics, const Scheme& scheme,
                           std::span<const Weights> readers);

/// Estimates smoothing factors and importances for `x`, the input of some layers, from the model alone. It
/// stands in for the two functions above when there is no calibration data (see guessing.cpp).
InputChannels guess_input(graph::Term x, std::span<const Weights> readers);

/// Returns the interval that covers the input after its division by `factors`.
Interval smoothed_interval(const Statistics& statistics, const Encoding& encoding, const ByChannel& factors);

}  // namespace ingot::quantization
