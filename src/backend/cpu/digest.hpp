// Hashing of bytes.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace ingot::cpu {

using Digest = std::array<std::uint8_t, 32>;

/// The cryptographic hash BLAKE3, which LLVM provides. Any number of threads may call it.
Digest blake3(std::span<const std::byte> bytes);

}  // namespace ingot::cpu
