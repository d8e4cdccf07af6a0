// Takes a function through a whole pipeline: from Graph IR to Instr IR, and to the Kernel IR of its kernels
// and of the entry point that launches them.
#pragma once

#include <unordered_map>

#include "driver/pipeline.hpp"

namespace ingot::driver {

/// A function that is ready for code generation.
struct Lowered {
  /// If `first` is given, the two functions will use one block of weights.
  Lowered(graph::Function source, const Options& options, const Pipeline& pipeline,
          const Lowered* first = nullptr);

  graph::Function function;
  runtime::Signature signature;
  instr::Program program;
  Routines routines;
  /// The number of the kernel that each `fused` node launches at the typical sizes.
  std::unordered_map<const graph::Node*, std::size_t> typical_kernels;
};

}  // namespace ingot::driver
