// The safetensors format: the size of a JSON header in 8 bytes, that header, and the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "support/tensor.hpp"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

/// Reads a file. The tensors are views of one copy of the file, except where a dtype of fewer than 8 bits is
/// unpacked.
NamedTensors read_safetensors(const std::filesystem::path& path);
std::vector<std::byte> encode_safetensors(const NamedTensors& tensors);
void write_safetensors(const NamedTensors& tensors, const std::filesystem::path& path);

}  // namespace ingot
