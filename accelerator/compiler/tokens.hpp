// Synchronizes the device's load, compute and store queues with dependency tokens.
#pragma once

#include <span>

#include "device/isa.hpp"
#include "device/variants.hpp"

namespace npu {

/// Adds waits and signals, so that the concurrent queues give the results of sequential execution.
void add_tokens(std::span<Instruction> instructions, Overlap overlap);

}  // namespace npu
