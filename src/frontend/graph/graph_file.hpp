// `.graph` files: text, whose large weights are in a `.safetensors` or `.npz` file beside it.
#pragma once

#include <filesystem>

#include "ir/graph/ir.hpp"

namespace ingot {

/// The weights of a `.safetensors` file are mapped, not read.
graph::Program read_graph_file(const std::filesystem::path& path);

/// Large weights, if there are any, go to `path` with `.safetensors` appended.
void write_graph_file(const graph::Program& program, const std::filesystem::path& path);

}  // namespace ingot
