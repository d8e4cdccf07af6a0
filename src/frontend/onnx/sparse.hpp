#pragma once

#include "frontend/onnx/tensors.hpp"

namespace ingot::onnx {

/// The dense tensor that has zeros wherever a sparse one has nothing.
Tensor densify(TensorReader& tensors, const SparseTensorProto& sparse);

}  // namespace ingot::onnx
