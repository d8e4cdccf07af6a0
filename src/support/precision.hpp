// The floating-point format to which a compile may round the f32 operands of contractions.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ingot {

/// Sums are accumulated in f32 at every precision.
enum class Precision : std::uint8_t { f32, tf32, f16, bf16 };

inline constexpr std::array<std::string_view, 4> precision_names{"f32", "tf32", "f16", "bf16"};

inline std::string_view to_string(Precision precision) {
  return precision_names.at(static_cast<std::size_t>(precision));
}

}  // namespace ingot
