#pragma once

#include "ingot/optimizers.hpp"
#include "ir/graph/builder.hpp"

namespace ingot::training {

/// Throws unless the setting is finite and not negative.
void check_setting(std::string_view name, double value);
/// The same for each, and checks that they go together.
void check_settings(const Optimizer& optimizer);

/// How many tensors it keeps for each weight. They have its shape and its arithmetic dtype, and start as
/// zeros.
std::size_t count_moments(const Optimizer& optimizer);

/// Scalars that change between the steps of one compiled function.
struct Schedule {
  graph::Term learning_rate;
  /// From 1.
  graph::Term step;
};

/// The next values of a weight and of its moments, which follow it in `state`. All have one dtype.
graph::Terms update(const Optimizer& optimizer, const Schedule& schedule, const graph::Terms& state,
                    graph::Term gradient);

}  // namespace ingot::training
