// Generates the entry point's code from a program in Instr IR. "Host" in this folder is `abi::Host`, the
// table of runtime functions that generated code calls.
#pragma once

#include "backend/cpu/llvm.hpp"
#include "ir/instr/ir.hpp"

namespace ingot::cpu {

/// Returns the symbol name of a kernel.
std::string kernel_name(std::size_t number);

/// Lowers a program whose buffers are placed to Kernel IR. The last routine is the `abi::Entry`, and the
/// others are its parts and the program's functions.
std::vector<Routine> lower_to_host_code(const instr::Program& program);

}  // namespace ingot::cpu
