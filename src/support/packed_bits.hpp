// Files pack the elements of a sub-byte dtype together, while a `Tensor` gives each a byte.
#pragma once

#include "support/tensor.hpp"

namespace ingot {

/// Reads a tensor from a little-endian stream of bits. The dtype must have fewer than eight bits.
Tensor unpack_bits(const std::byte* packed, DType dtype, const Integers& shape);

}  // namespace ingot
