// A whole training step as one function of Graph IR: the loss, its gradients and the optimizer's update.
#pragma once

#include "ingot/trainer.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::training {

/// A tensor that each step overwrites. Floats are kept in their arithmetic dtype, so an f16 or bf16 weight
/// has an f32 master copy, in which small updates add up.
struct Variable {
  std::string weight;
  /// It is 0 for the weight itself, and counts the optimizer's moments from 1.
  std::size_t moment;
  Tensor initial;
};

struct Step {
  /// Takes the variables, the `step_scalars`, the model's inputs, and the labels if the loss has any. Gives
  /// the variables' next values, in the same order, and the loss.
  graph::Function function;
  std::vector<std::string> trained;
  /// The trained weights, then their first moments and so on, and last the running statistics.
  std::vector<Variable> variables;
};

/// The learning rate and the number of the step from 1, in the loss's dtype, and then the fresh and the
/// repeatable random key.
inline constexpr std::size_t step_scalars = 4;

/// `source` has been through `with_statistics_as_weights`.
Step make_step(const graph::Function& source, const Training& training);

}  // namespace ingot::training
