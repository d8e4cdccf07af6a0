// A whole training step as one function of Graph IR: the loss, its gradients and the optimizer's update.
#pragma once

#include "graph/ir.hpp"
#include "ingot/trainer.hpp"

namespace ingot::training {

struct Step {
  /// Takes the state, the learning rate, the number of the step from 1, the model's inputs, and the labels if
  /// the loss has any. Gives the next state, in the same order, and the loss.
  graph::Function function;
  /// The names of the weights that the state starts with. The optimizer's moments follow them.
  std::vector<std::string> trained;
  /// Before the first step.
  std::vector<Tensor> state;
};

Step make_step(const graph::Function& model, const Training& training);

}  // namespace ingot::training
