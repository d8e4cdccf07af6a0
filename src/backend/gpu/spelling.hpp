// Types, literals and packed words, as OpenCL C and CUDA C++ both write them. As in Kernel IR, an operation
// says whether its integers have a sign: variables are all unsigned, and so wrap around where C's signed ones
// would not.
#pragma once

#include "ir/kernel/ir.hpp"

namespace ingot::gpu {

std::string type_name(DType dtype, bool keeps_sign = false);
/// The type of an element in memory.
std::string element_name(DType dtype);
std::string literal(const kernel::Instruction& constant);

/// Adjacent lanes that move at once, as one, two or four words.
struct Packet {
  DType dtype;
  std::int64_t bytes;

  /// Whether it is of any use.
  explicit operator bool() const { return bytes >= 4 && size_of(dtype) <= 4 && lanes() > 1; }
  int lanes() const { return static_cast<int>(bytes / size_of(dtype)); }
  std::string type() const;
  std::string pack(const std::vector<std::string>& elements) const;
  std::string unpack(const std::string& packet, int lane) const;
};

}  // namespace ingot::gpu
