// Expands the operations that a Cortex-M4 does not have, so that its code needs no compiler runtime library.
#pragma once

#include <vector>

#include "backend/cpu/target.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace ingot::cpu {

/// Replaces the instructions that LLVM would turn into library calls, and returns the routines that were
/// added to the module for them. The function must have no vector arithmetic.
std::vector<llvm::Function*> expand_library_calls(llvm::Function& function, const Target& target);

}  // namespace ingot::cpu
