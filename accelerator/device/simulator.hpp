// Runs instructions on the three queues, and counts the cycles.
#pragma once

#include <span>

#include "device/isa.hpp"

namespace npu {

struct Counters {
  Word cycles = 0;
  Word instructions = 0;
  /// The cycles in which each unit was busy.
  Word matrix_cycles = 0;
  Word vector_cycles = 0;
  Word bus_cycles = 0;
  /// The cycles in which a queue's next instruction waited for a token or for the bus.
  ByQueue<Word> stall_cycles{};
  /// The bytes that each queue moved over the bus.
  ByQueue<Word> bytes{};
};

/// Runs the instructions, and adds to the counters. Throws a `Fault` for a hazard, an access out of range, a
/// deadlock, or a token that nothing takes.
void simulate(std::span<const Instruction> instructions, std::span<const std::byte> constants,
              std::span<std::byte> tensors, Counters& counters);

}  // namespace npu
