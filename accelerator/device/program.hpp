// The compiled program, which the back end produces, a .ingot file stores, and the driver loads.
#pragma once

#include <span>

#include "device/isa.hpp"

namespace npu {

/// Where the host puts one sample of an input, or finds one of an output.
struct Port {
  /// The index among the part's inputs, or among its outputs.
  Word index;
  Word address;
  Format format;
  /// The packed shape, without the batch.
  std::vector<Word> shape;

  Word bytes() const;
};

struct Routine {
  /// Whether the inputs and outputs share a first axis, along which the routine runs once for each sample.
  bool is_batched = false;
  Word tensor_lines = 0;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Instruction> instructions{};
};

/// A routine for each batch dim in the part. Nearly always there is one.
using Program = std::vector<Routine>;

std::vector<std::byte> encode(const Program& program);
/// Throws a `Fault` if the program has another version, is malformed, or accesses memory out of range.
Program decode(std::span<const std::byte> bytes, Word constant_lines);

}  // namespace npu
