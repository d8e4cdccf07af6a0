#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cpu/advice.hpp"
#include "support/dtype.hpp"

namespace ingot::cpu {

inline constexpr std::int64_t cache_line_bytes = 64;

/// What schedules need to know of a processor, and what LLVM does.
struct Target {
  std::string name;
  /// The instructions that code may use, as LLVM's feature names.
  std::vector<std::string> features;
  /// The processor whose timings LLVM should assume.
  std::string tuning;

  int vector_bytes;
  int vector_registers;
  bool has_fused_multiply_add;
  /// Whether a load or store under a mask is as quick as a plain one.
  bool has_mask_registers;
  /// Whether one instruction adds four products of bytes to each i32, or two of bf16 to each f32.
  bool has_byte_dot;
  bool has_bf16_dot;
  std::int64_t level2_bytes;
  /// What has been measured on this processor. Without it, the cost model decides.
  Advisor advisor;
  /// Whether products of f32 may round their operands to bf16.
  bool allows_bf16 = false;

  int lanes(DType dtype) const { return vector_bytes / static_cast<int>(size_of(arithmetic_dtype(dtype))); }
};

/// `cpu`, or an x86-64 level with an optional `:CPU-NAME`.
Target target_named(std::string_view name);

}  // namespace ingot::cpu
