// Recognizes constant tables by their values. Most formats store these exactly as they store parameters.
#pragma once

#include "support/tensor.hpp"

namespace ingot::training {

/// Whether a float tensor is an attention mask or a sinusoidal position encoding.
bool is_fixed_table(const Tensor& tensor);

}  // namespace ingot::training
