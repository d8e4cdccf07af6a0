// The interface to LLVM and LLD. Their headers are slow to compile, so only cpu/llvm/ includes them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/cpu/target.hpp"
#include "ir/kernel/ir.hpp"

namespace ingot::cpu {

/// A Kernel IR function with its name and calling convention. The driver also keeps GPU kernels in this
/// struct, although gpu/source.hpp prints those and LLVM never sees them.
struct Routine {
  enum class Role : std::uint8_t {
    kernel,  ///< an `abi::Kernel`; its last parameter is the worker, and the others come from the arguments
    entry,   ///< called from outside, such as the `abi::Entry`
    part,    ///< called by another routine, with its parameters as they are
  };

  std::string name;
  Role role;
  kernel::Function function;
  /// Whether compile time matters more than the code's speed, because the routine is long and has no loop.
  bool is_cold = false;
};

enum class Format : std::uint8_t { llvm, assembly, object };

/// Compiles a routine. Several threads may call this at once.
std::string emit(const Routine& routine, const Target& target, Format format);

/// Returns an object file that defines `name` as these bytes: hidden, read-only and aligned to a cache line.
std::string emit_data(const std::string& name, std::span<const std::byte> bytes, const Target& target);

/// Links a shared object, or a WebAssembly module, that needs no other library.
std::string link(const std::vector<std::string>& objects, const Target& target, const std::string& file_name);
/// Returns a static library of these objects.
std::string archive(const std::vector<std::string>& objects);

std::string host_processor();
/// Returns a processor's features, or nothing if LLVM does not know the processor.
std::optional<std::vector<std::string>> features_of(Architecture architecture, const std::string& processor);

}  // namespace ingot::cpu
