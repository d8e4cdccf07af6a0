// The safetensors format: the size of a JSON header in 8 bytes, that header, and the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "support/tensor.hpp"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

/// Views of the mapped file.
NamedTensors read_safetensors(const std::filesystem::path& path);
void write_safetensors(const NamedTensors& tensors, const std::filesystem::path& path);

}  // namespace ingot
