#pragma once

#include "frontend/onnx/proto.hpp"

namespace ingot::onnx {

/// Refuses what is wrong with a model whatever its types: unknown operators, all at once, cycles,
/// recursion, and nesting or size past the limits. Returns the number of nodes, with functions expanded.
/// `name` is for messages.
std::int64_t survey(const ModelProto& model, std::string_view name);

}  // namespace ingot::onnx
