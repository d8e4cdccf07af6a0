#pragma once

#include "backend/cpu/llvm.hpp"
#include "ir/instr/ir.hpp"

namespace ingot::cpu {

/// The name by which host code calls a kernel.
std::string kernel_name(std::size_t number);

/// A placed program as Kernel IR. The last routine is the `abi::Entry`, and the others are its parts and
/// functions.
std::vector<Routine> lower_to_host_code(const instr::Program& program);

}  // namespace ingot::cpu
