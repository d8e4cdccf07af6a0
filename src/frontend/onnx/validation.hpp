// Checks a model's structure before any node is translated.
#pragma once

#include "frontend/onnx/proto.hpp"

namespace ingot::onnx {

/// Throws if a model has unknown operators (naming them all), cycles, recursive functions, or nesting or size
/// past the limits. Returns the number of nodes, with functions expanded. `name` is for messages.
std::int64_t validate(const ModelProto& model, std::string_view name);

}  // namespace ingot::onnx
