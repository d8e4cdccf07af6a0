// Implements digest.hpp with LLVM's BLAKE3.
#include "backend/cpu/digest.hpp"

#include <llvm/Support/BLAKE3.h>

namespace ingot::cpu {

Digest blake3(std::span<const std::byte> bytes) {
  return llvm::BLAKE3::hash({reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()});
}

}  // namespace ingot::cpu
