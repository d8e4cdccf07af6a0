#pragma once

#include <span>

#include "device/isa.hpp"
#include "device/variants.hpp"

namespace npu {

/// Makes the queues give what the instructions would if they ran one after another.
void add_tokens(std::span<Instruction> instructions, Overlap overlap);

}  // namespace npu
