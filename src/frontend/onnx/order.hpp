#pragma once

#include "frontend/onnx/proto.hpp"

namespace ingot::onnx {

/// A node's inputs, and what its subgraphs take from outside.
Names names_read(const NodeProto& node);

/// What a subgraph takes from the graphs around it.
Names outer_names(const GraphProto& graph);

/// A graph's nodes, each after those whose outputs it or its subgraphs read. An order that is already right
/// is kept. A cycle is an error.
std::vector<const NodeProto*> topological_order(const GraphProto& graph);

}  // namespace ingot::onnx
