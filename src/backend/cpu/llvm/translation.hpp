// The translation of Kernel IR to LLVM IR.
#pragma once

#include "backend/cpu/llvm.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace ingot::cpu {

/// Adds a routine to a module as LLVM IR.
llvm::Function& translate(const Routine& routine, const Target& target, llvm::Module& module);

}  // namespace ingot::cpu
