// Calibration and post-training quantization as steps of their own. `compile`, and every other function that
// takes `Options`, does both first if the options ask for them.
#pragma once

#include "ingot/options.hpp"
#include "ingot/program.hpp"

namespace ingot::inline v1 {

/// Runs an instrumented copy of the model on `options.calibration`.
CalibrationProfile calibrate(const Program& program, const Options& options);

struct Quantized {
  /// The program has the source's inputs and outputs, and compiles for any target with the precision `f32`.
  Program program;
  QuantizationReport report;
};

/// Returns whether the precision, the scheme or a rule quantizes anything. Throws if none does, and yet the
/// options have calibration data, rules or a budget.
bool asks_to_quantize(const Options& options);

/// Quantizes as the precision or scheme, calibration, rules and budget of `options` say, and measures the
/// outputs' errors on the first calibration samples. `by_layer` also runs those once for each layer.
Quantized quantize(const Program& program, const Options& options, bool by_layer = true);

/// Returns the options with which to compile the result of `quantize`: the same, without quantization.
Options after_quantization(Options options);

}  // namespace ingot::inline v1
