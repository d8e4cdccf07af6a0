// What the back end gives to the driver, and a .ingot file stores.
#pragma once

#include <span>

#include "device/isa.hpp"

namespace npu {

/// Where the host puts one sample of an input, or finds one of an output.
struct Port {
  /// Among the part's inputs, or its outputs.
  Word index;
  Word address;
  Format format;
  /// As it is packed, without the batch.
  std::vector<Word> shape;

  Word bytes() const;
};

struct Routine {
  /// Whether the ports share a first axis, along which the routine runs once for each sample.
  bool is_batched = false;
  Word tensor_lines = 0;
  std::vector<Port> inputs{};
  std::vector<Port> outputs{};
  std::vector<Instruction> instructions{};
};

/// A routine for each batch dim in the part. Nearly always there is one.
using Program = std::vector<Routine>;

std::vector<std::byte> encode(const Program& program);
/// Throws a `Fault` for another version, and for a program that is malformed or leaves its memories.
Program decode(std::span<const std::byte> bytes, Word constant_lines);

}  // namespace npu
