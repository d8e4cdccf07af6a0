// How a model is cut for its devices, from its summary.
#pragma once

#include "cli/json.hpp"

namespace ingot::cli {

/// Lines for each device and each part.
std::string list_cut(const Json& summary);

/// For Graphviz: the parts, in a cluster for each device, and the tensors that pass between them.
std::string draw_cut(const Json& summary);

}  // namespace ingot::cli
