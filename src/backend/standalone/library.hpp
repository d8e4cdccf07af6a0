// A compiled program as a C library that needs no runtime.
#pragma once

#include "backend/cpu/llvm.hpp"
#include "backend/standalone/interface.hpp"

namespace ingot::standalone {

/// The first bytes of a file of weights.
inline constexpr std::string_view weights_magic = "\x89INGOTWT";

struct File {
  std::string name;
  std::string contents;
  /// Users make these their own, so one that exists is never replaced.
  bool is_example = false;
};

/// Throws if the target can have no such library, or its name is unfit.
void check(const Settings& settings, const cpu::Target& target);

/// Gives an object for each routine.
using Emitter = FunctionRef<std::vector<std::string>(std::span<const cpu::Routine>)>;

/// `routines` are those that a module of this program would have.
std::vector<File> make_library(const Interface& interface, const instr::Program& program,
                               std::vector<cpu::Routine> routines, const cpu::Target& target, Emitter emit);

}  // namespace ingot::standalone
