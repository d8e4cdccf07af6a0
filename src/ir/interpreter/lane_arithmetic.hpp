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

/// What an instruction does, if it computes each lane from the same lane of its operands.
LaneFunction lane_function(kernel::Opcode opcode, DType result, DType last_operand);

}  // namespace ingot::interpreter
