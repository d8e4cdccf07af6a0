// Reads and writes `.graph` files: a program as text, with its large weights in a `.safetensors` or `.npz`
// file beside it.
#pragma once

#include <filesystem>

#include "ir/graph/ir.hpp"

namespace ingot {

graph::Program read_graph_file(const std::filesystem::path& path);

/// Large weights, if there are any, go to `path` with `.safetensors` appended.
void write_graph_file(const graph::Program& program, const std::filesystem::path& path);

}  // namespace ingot
