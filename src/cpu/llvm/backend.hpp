// All that Ingot asks of LLVM and LLD. Their headers are slow to compile, and stay inside this folder.
#pragma once

#include <string>
#include <vector>

#include "cpu/target.hpp"
#include "kernel/ir.hpp"

namespace ingot::cpu {

/// A function, and the way in which it is called.
struct Routine {
  enum class Role : std::uint8_t {
    kernel,  ///< an `abi::Kernel`; its last parameter is the worker, and the others come from the arguments
    entry,   ///< the `abi::Entry`
    part,    ///< called by the entry point, with its parameters as they are
  };

  std::string name;
  Role role;
  kernel::Function function;
};

enum class Format : std::uint8_t { llvm, assembly, object };

/// May be called from several threads at once.
std::string emit(const Routine& routine, const Target& target, Format format);

/// A shared object that needs no other library.
std::string link(const std::vector<std::string>& objects);

std::string host_processor();
bool is_processor(const std::string& name);

}  // namespace ingot::cpu
