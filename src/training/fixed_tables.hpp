#pragma once

#include "support/tensor.hpp"

namespace ingot::training {

/// Whether a tensor's values show that it is no parameter: it is an attention mask, or a table of sines and
/// cosines of positions. ONNX stores those just as it stores parameters.
bool is_fixed_table(const Tensor& tensor);

}  // namespace ingot::training
