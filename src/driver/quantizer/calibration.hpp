// Calibration for post-training quantization: runs the float model on sample data, and records statistics of
// its activations.
#pragma once

#include "driver/quantizer/annotation.hpp"
#include "driver/quantizer/profile.hpp"
#include "driver/quantizer/samples.hpp"

namespace ingot::quantization {

/// Returns the float function that is calibrated and quantized: batch norm is folded, transposes are
/// cancelled and products of one input are merged. It keeps its symbolic dims, so that data of any shape
/// calibrates it.
graph::Function prepare(const graph::Function& source, const driver::Options& options);

struct Observations {
  /// The caller must still set the model's fingerprint in this profile.
  Profile profile;
  /// The first few samples, which are kept for measuring errors.
  std::vector<Sample> samples;
  /// Whether only the general version can run some of those samples.
  bool needs_general = false;
};

/// Runs a prepared program on all batches, each run in the version that would serve it. Observes every
/// activation that the `int8` scheme or the policy could quantize.
Observations calibrate(const graph::Program& prepared, const Policy& policy, const Batches& batches,
                       const driver::Options& options);

}  // namespace ingot::quantization
