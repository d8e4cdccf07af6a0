// The copy that makes a strided view dense.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot {

/// Copies a strided array, whose strides count elements, to dense row-major memory.
void strided_copy(std::byte* destination, const std::byte* source, std::span<const std::int64_t> shape,
                  std::span<const std::int64_t> strides, std::int64_t element_bytes);

}  // namespace ingot
