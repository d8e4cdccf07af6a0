#pragma once

#include "frontend/tflite/model.hpp"

namespace ingot::tflite {

/// All the elements of a sparse constant. Those that the file leaves out are zeros.
Tensor densify(const TensorInfo& tensor);

}  // namespace ingot::tflite
