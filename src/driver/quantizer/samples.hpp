// Checks the user's calibration data, and splits it into the inputs of single runs.
#pragma once

#include <functional>

#include "driver/running.hpp"

namespace ingot::quantization {

/// The inputs of one run, in order.
using Sample = std::vector<Tensor>;

/// Some of the user's data: a dense array for each input that is not a variable. It may hold the inputs of
/// many runs.
struct Batch {
  /// The name in error messages, such as "calibration sample 3".
  std::string name;
  std::vector<Tensor> arrays;
};

/// A single-pass stream of batches, which returns nullopt after the last.
using Batches = std::function<std::optional<Batch>()>;

/// Splits a batch into runs of a function. An array may have one axis more than its input, with a run for
/// each item, or omit the input's batch axis. A batch axis is split to the size that the function takes or,
/// if that is symbolic, so that the outputs of a run stay small. Throws if the data is empty, misshapen or
/// not finite.
std::vector<Sample> cut_into_samples(const Batch& batch, const graph::Function& function);

}  // namespace ingot::quantization
