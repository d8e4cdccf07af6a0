// Reads calibration data from files and folders.
#pragma once

#include "driver/quantizer/quantizer.hpp"
#include "ingot/model.hpp"

namespace ingot::api {

/// Returns a saved profile, or a stream of batches that reads one file at a time.
quantization::Evidence open_calibration(const CalibrationFiles& files, const std::vector<Port>& inputs);

/// Orders and converts arrays as a run would. An error starts with `name`.
quantization::Batch as_batch(std::string name, const NamedArrays& arrays, const std::vector<Port>& inputs);

}  // namespace ingot::api
