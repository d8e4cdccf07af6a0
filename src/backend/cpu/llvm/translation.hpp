// The steps from Kernel IR to LLVM IR that a target can compile: translation, and then legalization.
#pragma once

#include "backend/cpu/llvm.hpp"

namespace llvm {
class Function;
class IRBuilderBase;
class Module;
class Type;
class Value;
struct Align;
}  // namespace llvm

namespace ingot::cpu {

/// Adds a routine to a module as LLVM IR.
llvm::Function& translate(const Routine& routine, const Target& target, llvm::Module& module);

/// Emits a widening `dot` of `operands`, the first of which has the type `factors` (dots.cpp).
llvm::Value* translate_dot(llvm::IRBuilderBase& ir, const Target& target, const kernel::Instruction& dot,
                           kernel::Type factors, const std::vector<llvm::Value*>& operands);

/// Emits a masked gather, in which an inactive lane is zero (gathers.cpp). It may start a new basic block.
llvm::Value* translate_gather(llvm::IRBuilderBase& ir, const Target& target, llvm::Type* type,
                              llvm::Value* pointers, llvm::Align alignment, llvm::Value* mask);

/// Emits a lookup of bytes in a table of 16 (byte_tables.cpp).
llvm::Value* translate_look_up(llvm::IRBuilderBase& ir, const Target& target, llvm::Value* positions,
                               const std::vector<int>& table);

/// Replaces the instructions that LLVM would turn into library calls on a Cortex-M4, and returns the routines
/// that were added to the module for them (expansion.cpp). The function must have no vector arithmetic.
std::vector<llvm::Function*> expand_library_calls(llvm::Function& function, const Target& target);

}  // namespace ingot::cpu
