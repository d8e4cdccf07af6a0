#pragma once

#include <vector>

#include "backend/cpu/target.hpp"

namespace llvm {
class Function;
}  // namespace llvm

namespace ingot::cpu {

/// Replaces what LLVM would make a call to the toolchain's library, and gives the routines that it has added
/// to the module for that. The function must have no arithmetic on vectors.
std::vector<llvm::Function*> expand_library_calls(llvm::Function& function, const Target& target);

}  // namespace ingot::cpu
