#pragma once

#include <functional>

#include "driver/quantizer/runner.hpp"

namespace ingot::quantization {

/// Some of the user's data: a dense array for each input that is no variable, which may hold the inputs of
/// many runs.
struct Batch {
  /// For messages, such as "calibration sample 3".
  std::string name;
  std::vector<Tensor> arrays;
};

/// Gives nothing after the last. It is read once.
using Batches = std::function<std::optional<Batch>()>;

/// Cuts a batch into runs of a function. An array may have one axis more than its input, with a run for each
/// item, or lack an input's batch axis. A batch axis is cut to the size that the function takes or, if that
/// is symbolic, so that the outputs of a run stay small. Throws if an array is empty, misshapen or not
/// finite.
std::vector<Sample> cut_into_samples(const Batch& batch, const graph::Function& function);

}  // namespace ingot::quantization
