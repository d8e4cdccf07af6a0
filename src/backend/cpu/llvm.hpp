// All that Ingot asks of LLVM and LLD. Their headers are slow to compile, and stay inside this folder.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backend/cpu/target.hpp"
#include "ir/kernel/ir.hpp"

namespace ingot::cpu {

/// A function, and the way in which it is called.
struct Routine {
  enum class Role : std::uint8_t {
    kernel,  ///< an `abi::Kernel`; its last parameter is the worker, and the others come from the arguments
    entry,   ///< called from outside, such as the `abi::Entry`
    part,    ///< called by another routine, with its parameters as they are
  };

  std::string name;
  Role role;
  kernel::Function function;
};

enum class Format : std::uint8_t { llvm, assembly, object };

/// May be called from several threads at once.
std::string emit(const Routine& routine, const Target& target, Format format);

/// An object that has these bytes under this name, hidden, read-only and aligned to a cache line.
std::string emit_data(const std::string& name, std::span<const std::byte> bytes, const Target& target);

/// A shared object, or a WebAssembly module, that needs no other library.
std::string link(const std::vector<std::string>& objects, const Target& target, const std::string& file_name);
/// A static library.
std::string archive(const std::vector<std::string>& objects);

std::string host_processor();
/// Nothing if LLVM does not know the processor.
std::optional<std::vector<std::string>> features_of(Architecture architecture, const std::string& processor);

}  // namespace ingot::cpu
