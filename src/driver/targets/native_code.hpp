// Compiles routines with LLVM, on as many threads as the process may use.
#pragma once

#include "driver/targets/target.hpp"

namespace ingot::driver {

/// Returns one result for each routine.
std::vector<std::string> emit_in_parallel(std::span<const cpu::Routine> routines,
                                          const cpu::Target& processor, cpu::Format format,
                                          const Options& options);

/// Links the routines into the shared object of a module.
ModuleCode link_module(std::span<const cpu::Routine> routines, const cpu::Target& processor,
                       const Options& options);

/// Returns the LLVM IR or the assembly of the routines.
std::string list_native_code(std::span<const cpu::Routine> routines, const cpu::Target& processor,
                             Stage stage, const Options& options);

}  // namespace ingot::driver
