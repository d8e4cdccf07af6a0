// An alternative implementation of a fused group that contains a large matmul or convolution: cuBLAS or cuDNN
// computes the product, and helper kernels repack the weights and run the epilogue. The runtime's autotuner
// chooses between this and the group's own kernel.
#pragma once

#include "backend/gpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::gpu {

/// Returns the fields of an `abi::Contraction`, or nothing if a library cannot read the operands in place.
/// `kernel` is the group's own kernel. `add` adds a helper kernel to the module, and returns its number.
std::vector<Dim> describe_contraction(const loops::Group& group, const loops::Kernel& kernel,
                                      const Target& target,
                                      FunctionRef<std::size_t(const kernel::Function&)> add);

}  // namespace ingot::gpu
