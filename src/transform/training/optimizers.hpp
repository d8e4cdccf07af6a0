// The optimizers' update rules as Graph IR: SGD, with plain or Nesterov momentum, Adam and AdamW.
#pragma once

#include "ingot/optimizers.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::training {

/// Throws unless the setting is finite and not negative.
void check_setting(std::string_view name, double value);
/// Throws unless each of the optimizer's settings is in range and they are consistent.
void check_settings(const Optimizer& optimizer);

/// Returns how many state tensors (moments) the optimizer keeps for each weight. Each has the weight's shape
/// and arithmetic dtype, and starts as zeros.
std::size_t count_moments(const Optimizer& optimizer);

/// Scalars that change between the steps of one compiled function.
struct Schedule {
  graph::Term learning_rate;
  /// The step number, counted from 1.
  graph::Term step;
};

/// Returns the next `state`, which is a weight followed by its moments. All terms must have one dtype.
graph::Terms update(const Optimizer& optimizer, const Schedule& schedule, const graph::Terms& state,
                    graph::Term gradient);

}  // namespace ingot::training
