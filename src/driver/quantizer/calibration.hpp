#pragma once

#include "driver/quantizer/annotation.hpp"
#include "driver/quantizer/profile.hpp"
#include "driver/quantizer/samples.hpp"

namespace ingot::quantization {

struct Observations {
  /// It has yet to be given its model's fingerprint.
  Profile profile;
  /// The first few, on which to measure errors.
  std::vector<Sample> samples;
};

/// Runs a copy of a prepared function whose outputs are all that `int8`, or the policy, could quantize.
Observations calibrate(const graph::Function& prepared, const Policy& policy, const Batches& batches,
                       const Workshop& workshop);

}  // namespace ingot::quantization
