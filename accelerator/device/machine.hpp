// The sizes and speeds of the simulated device. docs/reference/accelerator.md draws it.
#pragma once

#include <cstdint>
#include <stdexcept>

namespace npu {

/// Any count, address or field of an instruction.
using Word = std::int64_t;

/// In each cycle, the matrix unit multiplies a vector of `lanes` bytes by a square matrix of that size.
constexpr Word lanes = 16;

/// Each memory is an array of entries. The first two are in DRAM, and the rest are scratchpads.
enum class Memory : Word { constants, tensors, inputs, weights, accumulators };

/// The size of a line, which is an entry of DRAM.
constexpr Word line_bytes = 16;
constexpr Word dram_lines = (Word{256} << 20) / line_bytes;
constexpr Word input_entries = 2048;
constexpr Word weight_entries = 1024;
constexpr Word accumulator_entries = 2048;

constexpr Word entry_bytes(Memory memory) {
  if (memory == Memory::weights) return lanes * lanes;
  return memory == Memory::accumulators ? lanes * 4 : line_bytes;
}

constexpr double hertz = 250e6;
/// The delay from the start of a copy until it can use the bus.
constexpr Word latency_cycles = 50;
/// The delay in the matrix and vector units before an instruction's first result.
constexpr Word pipeline_cycles = 8;
/// The vector unit is half as wide as an entry.
constexpr Word vector_cycles_per_entry = 2;

/// Returns the cycles that the bus, which loads and stores share, takes for a burst of adjacent lines.
constexpr Word burst_cycles(Word lines) {
  constexpr Word bytes_per_cycle = 4;
  constexpr Word address_cycles = 4;
  return lines == 0 ? 0 : address_cycles + (lines * line_bytes / bytes_per_cycle);
}

/// The error for a program that breaks the machine's rules.
class Fault : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

constexpr Word ceil_divide(Word dividend, Word divisor) { return (dividend + divisor - 1) / divisor; }

}  // namespace npu
