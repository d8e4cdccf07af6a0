// A model that was exported in training mode has hints (ir/ops/training_hints.hpp) that say which running
// statistics a step updates, and what each layer computes in inference.
#pragma once

#include <set>

#include "ir/graph/ir.hpp"

namespace ingot::training {

/// The name of the weight that a `track_statistic` node updates. It is empty if the statistic is an input,
/// which the caller keeps. Throws if it is neither.
std::string tracked_weight(const graph::Node& node);
std::set<std::string> tracked_weights(const graph::Function& function);

/// A buffer that a PyTorch model changes is an input. This makes each one that is a running statistic a
/// weight.
graph::Function with_statistics_as_weights(const graph::Function& function);

/// A copy in which dropout does nothing and batch norm uses its running statistics.
graph::Function in_inference_mode(const graph::Function& function);

}  // namespace ingot::training
