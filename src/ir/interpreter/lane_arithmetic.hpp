// The lanewise instructions of Kernel IR, each as a C++ loop over arrays, for the kernel evaluator.
#pragma once

#include <array>
#include <cstddef>

#include "ir/kernel/ir.hpp"

namespace ingot::interpreter {

/// The arrays of lanes that an instruction reads and writes.
struct Lanes {
  std::byte* result;
  std::array<const std::byte*, 4> operands;
  int count;
};

using LaneFunction = void (*)(const Lanes&);

/// Returns the function that executes a lanewise instruction, or null for any other opcode.
LaneFunction lane_function(const kernel::Instruction& instruction, DType last_operand);

}  // namespace ingot::interpreter
