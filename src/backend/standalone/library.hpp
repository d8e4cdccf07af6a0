// Packages a compiled program as a stand-alone C library, which needs no Ingot runtime.
#pragma once

#include "backend/cpu/llvm.hpp"
#include "backend/standalone/interface.hpp"

namespace ingot::standalone {

/// The first bytes of a file of weights.
inline constexpr std::string_view weights_magic = "\x89INGOTWT";

struct File {
  std::string name;
  std::string contents;
  /// Whether this is an example for users to edit. An existing example is never overwritten.
  bool is_example = false;
};

/// Throws if the target does not support this kind of library, or if the library's name is invalid.
void check(const Settings& settings, const cpu::Target& target);

/// A callback that compiles each routine to an object file.
using Emitter = FunctionRef<std::vector<std::string>(std::span<const cpu::Routine>)>;

/// One function of a library, with a header and a prefix of its own.
struct Version {
  Interface interface;
  const instr::Program& program;
  /// The routines that a module of this program would have.
  std::vector<cpu::Routine> routines;
};

/// Returns all the files of the library. `versions` has the entry point and then its general version, if any,
/// whose weights extend the entry point's.
std::vector<File> make_library(std::span<const Version> versions, const cpu::Target& target, Emitter emit);

}  // namespace ingot::standalone
