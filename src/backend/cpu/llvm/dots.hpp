#pragma once

#include <vector>

#include "backend/cpu/target.hpp"
#include "ir/kernel/ir.hpp"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace ingot::cpu {

/// A `dot` of `operands`, of which the first has the type `factors`.
llvm::Value* translate_dot(llvm::IRBuilderBase& ir, const Target& target, const kernel::Instruction& dot,
                           kernel::Type factors, const std::vector<llvm::Value*>& operands);

}  // namespace ingot::cpu
