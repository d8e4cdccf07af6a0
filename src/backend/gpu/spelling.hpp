// The syntax of types, literals and packed words that OpenCL C and CUDA C++ have in common. As in Kernel IR,
// signedness belongs to operations. All integer variables are unsigned, so overflow wraps instead of being
// undefined.
#pragma once

#include "ir/kernel/ir.hpp"

namespace ingot::gpu {

std::string type_name(DType dtype, bool keeps_sign = false);
/// Returns the type that an element has in memory.
std::string element_name(DType dtype);
std::string literal(const kernel::Instruction& constant);

/// Adjacent lanes that are loaded or stored in one access of one, two or four 32-bit words.
struct Packet {
  DType dtype;
  std::int64_t bytes;

  /// Whether the lanes can be packed: there are several, each fits in a word, and they fill at least one.
  explicit operator bool() const { return bytes >= 4 && size_of(dtype) <= 4 && lanes() > 1; }
  int lanes() const { return static_cast<int>(bytes / size_of(dtype)); }
  std::string type() const;
  std::string pack(const std::vector<std::string>& elements) const;
  std::string unpack(const std::string& packet, int lane) const;
};

}  // namespace ingot::gpu
