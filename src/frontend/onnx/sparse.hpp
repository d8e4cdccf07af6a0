// Sparse tensors, which the importer converts to dense ones.
#pragma once

#include "frontend/onnx/tensors.hpp"

namespace ingot::onnx {

/// Returns the dense tensor, with zeros wherever the sparse one stores no value.
Tensor densify(TensorReader& tensors, const SparseTensorProto& sparse);

}  // namespace ingot::onnx
