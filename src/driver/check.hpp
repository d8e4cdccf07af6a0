// Holds compiled code against the interpreter, and finds where they part.
#pragma once

#include "driver/pipeline.hpp"

namespace ingot::driver {

struct Difference {
  /// Which output differs and how, or why there was none.
  std::string symptom;
  /// The first pass after which the interpreter's result changes. Empty if the fault is in compiled code.
  std::string pass;
  /// Otherwise, the first kernel whose result differs. Empty if that is in a branch or a loop.
  std::string kernel;
  /// The first node of the source that the pass gets wrong, or the operators of the kernel.
  std::string operators;
  graph::Origins origins;
};

/// Floats agree within `tolerance` times the greatest magnitude in their tensor; without one, that depends on
/// their dtype. All else must be equal. `inputs` fit the signature. Throws if the interpreter fails on them.
std::optional<Difference> check(const graph::Program& program, const Options& options,
                                const Pipeline& pipeline, const std::vector<Tensor>& inputs,
                                std::optional<double> tolerance = {});

}  // namespace ingot::driver
