// Dependencies between a graph's nodes, including those through subgraphs.
#pragma once

#include "frontend/onnx/proto.hpp"

namespace ingot::onnx {

/// Returns a node's inputs, and the free variables of its subgraphs.
Names names_read(const NodeProto& node);

/// Returns a subgraph's free variables: the tensors that it reads from the graphs around it.
Names outer_names(const GraphProto& graph);

/// Sorts a graph's nodes topologically, by depth-first search. An order that is already valid is kept. Throws
/// if there is a cycle.
std::vector<const NodeProto*> topological_order(const GraphProto& graph);

}  // namespace ingot::onnx
