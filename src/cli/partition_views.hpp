// Shows how a model is partitioned over its devices. Both functions take the JSON of its summary.
#pragma once

#include "cli/json.hpp"

namespace ingot::cli {

/// Returns lines for each device and each part.
std::string list_partition(const Json& summary);

/// Returns a graph for Graphviz: the parts, in a cluster for each device, and the tensors between them.
std::string draw_partition(const Json& summary);

}  // namespace ingot::cli
