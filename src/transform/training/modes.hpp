// Converts between training and inference mode. A model that was exported in training mode has hints
// (ir/ops/training_hints.hpp) that say which running statistics a step updates, and what each layer computes
// in inference. For example, the inference mode of `if_training(x * mask / p, x)`, a dropout, is `x`.
#pragma once

#include <set>

#include "ir/graph/ir.hpp"

namespace ingot::training {

/// Returns the name of the weight that a `track_statistic` node updates, or "" if the statistic is an input,
/// which the caller maintains. Throws if it is neither.
std::string tracked_weight(const graph::Node& node);
std::set<std::string> tracked_weights(const graph::Function& function);

/// Returns a copy in which each running statistic is a weight. It is needed because a buffer that a PyTorch
/// model mutates is imported as an input.
graph::Function with_statistics_as_weights(const graph::Function& function);

/// Returns a copy in which dropout does nothing and batch norm uses its running statistics.
graph::Function in_inference_mode(const graph::Function& function);

}  // namespace ingot::training
