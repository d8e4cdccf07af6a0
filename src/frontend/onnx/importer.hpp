// The entry points of the ONNX importer.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ir/graph/ir.hpp"
#include "support/file.hpp"

namespace ingot {

/// Reads an ONNX model. Its weights stay views of the files' bytes. `shapes` fixes no dim. It gives a rank to
/// an input that has no shape, makes a true input of one that has an initializer, and keeps dims of one
/// name apart if it gives them different values.
graph::Program import_onnx(const std::filesystem::path& path,
                           const std::map<std::string, Integers>& shapes = {});

/// Reads a model from memory, where it can have no external data. `name` is for messages.
graph::Program import_onnx(SharedBytes bytes, const std::string& name,
                           const std::map<std::string, Integers>& shapes = {});

/// Reads a file that holds one TensorProto, and returns the tensor's name and value.
std::pair<std::string, Tensor> import_onnx_tensor(const std::filesystem::path& path);

}  // namespace ingot
