// The description of a CPU target, and the parsing of target names such as "x86-64-v4+avx512vnni".
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "backend/cpu/dots.hpp"
#include "backend/loops/choice.hpp"
#include "support/dtype.hpp"

namespace ingot::cpu {

inline constexpr std::int64_t cache_line_bytes = 64;

enum class Architecture : std::uint8_t { x86_64, aarch64, riscv64, wasm32, arm };

/// Returns the architecture's name in a `.ingot` file.
std::string_view to_string(Architecture architecture);

/// The properties of a processor that the schedules and LLVM need. This is plain data, as `gpu::Target` is
/// for a GPU. `driver::Target` is the interface that compiles for either.
struct Target {
  std::string name;
  Architecture architecture;
  /// The instructions that code may use, as LLVM's feature names.
  std::vector<std::string> features;
  /// The processor whose timings LLVM should assume.
  std::string tuning;

  int vector_bytes;
  int vector_registers;
  bool has_fused_multiply_add;
  /// Whether a load or store under a mask is as quick as a plain one.
  bool has_mask_registers;
  /// Whether a multiply-add or a dot can take a factor from any lane of a register.
  bool multiplies_by_lane;
  std::vector<Dot> dots;
  std::int64_t level2_bytes;
  /// Overrules the cost model, if it is set.
  loops::Chooser chooser;
  /// Whether products of f32 may round their operands to bf16.
  bool allows_bf16 = false;

  bool has(std::string_view feature) const;
  /// Whether the processor has no cache, little RAM, and little room for code.
  bool is_microcontroller() const { return architecture == Architecture::arm; }
  /// Returns the size of a native pointer. Generated code holds every address in an i64 regardless.
  int pointer_bytes() const {
    return architecture == Architecture::wasm32 || architecture == Architecture::arm ? 4 : 8;
  }
  int lanes(DType dtype) const {
    return std::max(vector_bytes / static_cast<int>(size_of(arithmetic_dtype(dtype))), 1);
  }
};

/// Parses `cpu`, or a family of processors with an optional `:CPU-NAME` and any number of `+FEATURE`.
Target target_named(std::string_view name);
/// Whether a name starts with `cpu` or with a family of processors.
bool is_target_name(std::string_view name);

}  // namespace ingot::cpu
