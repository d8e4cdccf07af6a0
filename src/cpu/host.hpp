#pragma once

#include "instr/ir.hpp"
#include "kernel/ir.hpp"

namespace ingot::cpu {

/// The name by which the entry point calls a kernel.
std::string kernel_name(std::size_t number);

/// A placed program as the Kernel IR of an `abi::Entry`.
kernel::Function lower_to_entry(const instr::Program& program);

}  // namespace ingot::cpu
