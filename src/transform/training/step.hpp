// Builds a whole training step as one Graph IR function: the loss, its gradients and the optimizer's update.
//
//   model:  f(x) = x @ W, where W is a weight
//   step:   (W, learning_rate, ..., x, labels) -> (W - learning_rate * dloss/dW, loss)      with plain SGD
#pragma once

#include "ingot/trainer.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::training {

/// A tensor that each step overwrites. Floats are kept in their arithmetic dtype, so an f16 or bf16 weight
/// has an f32 master copy, in which small updates add up.
struct Variable {
  std::string weight;
  /// 0 for the weight itself, or the number of one of the optimizer's moments, counted from 1.
  std::size_t moment;
  Tensor initial;
};

struct TrainingStep {
  /// Takes the variables, the `step_scalars`, the model's inputs, and the labels if the loss has any. Returns
  /// the variables' next values, in the same order, and the loss.
  graph::Function function;
  std::vector<std::string> trained;
  /// The trained weights, then their first moments and so on, and last the running statistics.
  std::vector<Variable> variables;
  /// See `Trainer::assumptions`.
  std::map<std::string, std::string> assumptions{};
};

/// The number of scalar inputs of a step. They are the learning rate and the step number (from 1), both in
/// the loss's dtype, and then the fresh and the repeatable random key.
inline constexpr std::size_t step_scalars = 4;

/// Builds the training step. `source` must be a result of `with_statistics_as_weights`.
TrainingStep make_step(const graph::Function& source, const Training& training);

}  // namespace ingot::training
