// Expands TFLite's sparse constants.
#pragma once

#include "frontend/tflite/model.hpp"

namespace ingot::tflite {

/// Returns a sparse constant as a dense tensor, with zeros for the elements that the file omits.
Tensor densify(const TensorInfo& tensor);

}  // namespace ingot::tflite
