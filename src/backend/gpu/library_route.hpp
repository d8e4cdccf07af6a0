// A second way to run a group whose anchor is a large matrix product or convolution: a library computes the
// sums, and small kernels do what comes before and after. The runtime decides which way is faster.
#pragma once

#include "backend/gpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::gpu {

/// The words of an `abi::Contraction`, or none unless a library can read the operands where they lie.
/// `kernel` is the group's own. `add` takes each assistant into the module, and gives its number.
std::vector<Dim> describe_contraction(const loops::Group& group, const loops::Kernel& kernel,
                                      const Target& target,
                                      FunctionRef<std::size_t(const kernel::Function&)> add);

}  // namespace ingot::gpu
