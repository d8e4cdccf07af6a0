// Translates Kernel IR's widening `dot` instruction to LLVM IR.
#pragma once

#include <vector>

#include "backend/cpu/target.hpp"
#include "ir/kernel/ir.hpp"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace ingot::cpu {

/// Emits a `dot` of `operands`, the first of which has the type `factors`.
llvm::Value* translate_dot(llvm::IRBuilderBase& ir, const Target& target, const kernel::Instruction& dot,
                           kernel::Type factors, const std::vector<llvm::Value*>& operands);

}  // namespace ingot::cpu
