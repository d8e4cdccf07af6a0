// The optimizers, which update a weight from its gradient. The formulas and defaults are PyTorch's.
#pragma once

#include <variant>

namespace ingot::inline v1 {

struct SGD {
  double learning_rate = 1e-3;
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

struct Adam {
  double learning_rate = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  /// Decay shrinks the weight itself, as in AdamW, instead of being added to the gradient.
  bool decoupled_weight_decay = false;
};

using Optimizer = std::variant<SGD, Adam>;

}  // namespace ingot::inline v1
