// What the stand-ins for cuBLASLt and cuDNN share.
#pragma once

#include <bit>
#include <cstddef>

#include "machine.hpp"

namespace emulator {

enum class Element : std::uint8_t { f32, f16, bf16 };

inline std::int64_t size_of(Element element) { return element == Element::f32 ? 4 : 2; }

inline float cut_to_tf32(float value) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(value) & ~0x1fffU);
}

inline float rounded_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::bit_cast<float>((bits + 0x7fffU + ((bits >> 16U) & 1U)) & ~0xffffU);
}

/// Elements in the device's memory.
struct Numbers {
  void* memory;
  Element element;
  std::int64_t count;

  float operator[](std::int64_t i) const {
    if (element == Element::f32) return static_cast<const float*>(memory)[i];
    if (element == Element::f16) return static_cast<const _Float16*>(memory)[i];
    return std::bit_cast<float>(std::uint32_t{static_cast<const std::uint16_t*>(memory)[i]} << 16U);
  }

  void set(std::int64_t i, float value) const {
    if (element == Element::f32) {
      static_cast<float*>(memory)[i] = value;
    } else if (element == Element::f16) {
      static_cast<_Float16*>(memory)[i] = static_cast<_Float16>(value);
    } else {
      static_cast<std::uint16_t*>(memory)[i] = std::bit_cast<std::uint32_t>(rounded_to_bf16(value)) >> 16U;
    }
  }

  std::uint64_t begin() const { return std::bit_cast<std::uint64_t>(memory); }
  std::uint64_t end() const { return begin() + (count * size_of(element)); }
  bool overlaps(const Numbers& other) const { return begin() < other.end() && other.begin() < end(); }
  bool is_usable(std::int64_t alignment) const {
    return begin() % alignment == 0 && is_allocated(memory, end() - begin());
  }
};

/// Whether a library may compute with this memory. It fills the workspace with rubbish.
inline bool prepare(const Numbers& first, const Numbers& second, const Numbers& result,
                    const Numbers& workspace) {
  for (const Numbers& written : {result, workspace}) {
    if (written.overlaps(first) || written.overlaps(second)) return false;
  }
  if (workspace.overlaps(result) || (workspace.count > 0 && !workspace.is_usable(256))) return false;
  for (std::int64_t i = 0; i < workspace.count; ++i) workspace.set(i, -1e30F);
  return true;
}

}  // namespace emulator
