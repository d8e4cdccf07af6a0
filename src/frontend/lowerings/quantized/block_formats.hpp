// Decoders for ggml's block quantization (Q4_0, Q6_K and so on), except the formats that need a codebook.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

struct BlockBytes;

/// A format that stores each `elements` numbers, with their scales, in a block of `bytes` bytes.
struct BlockFormat {
  std::string_view name;  ///< ggml's, in lower case: "q4_0"
  std::int64_t elements;
  std::int64_t bytes;
  Term (*decode)(const BlockBytes& blocks);
};

std::span<const BlockFormat> block_formats();

/// Decodes a vector of bytes into f32 of that shape, whose rows must be whole blocks.
Term dequantize_blocks(Term bytes, const BlockFormat& format, const Shape& shape);

}  // namespace ingot::lowerings
