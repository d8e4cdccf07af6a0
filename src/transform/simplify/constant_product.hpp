// Large matrix products at compile time, for constant folding. The interpreter dispatches every vector
// operation, and would take minutes to merge the adapters of a language model.
#pragma once

#include <optional>

#include "support/tensor.hpp"

namespace ingot::passes {

/// Returns the product of two matrices as `dtype`, summed in f32. It returns nullopt for a product that is
/// better left to the interpreter: one that is small or batched, has other arithmetic, or needs blocked sums.
std::optional<Tensor> multiply_constants(const Tensor& left, const Tensor& right, DType dtype);

}  // namespace ingot::passes
