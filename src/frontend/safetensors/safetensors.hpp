// The safetensors format: the size of a JSON header in 8 bytes, that header, and the tensors' bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "support/tensor.hpp"

namespace ingot {

using NamedTensors = std::map<std::string, Tensor>;

/// What the header says of a tensor. Its bytes fit its shape, and lie within the file.
struct SafetensorsEntry {
  DType dtype;
  int bits;  ///< of an element in the file
  Integers shape;
  std::uint64_t offset;  ///< from the start of the file
};
using SafetensorsHeader = std::map<std::string, SafetensorsEntry>;

/// Reads only the header of the file `path`, which has `file_bytes`. `read` fills memory from an offset.
SafetensorsHeader read_safetensors_header(const std::filesystem::path& path, std::uint64_t file_bytes,
                                          FunctionRef<void(std::uint64_t, std::span<std::byte>)> read);

/// Reads a file. The tensors are views of one copy of the file, except where a dtype of fewer than 8 bits is
/// unpacked.
NamedTensors read_safetensors(const std::filesystem::path& path);
std::vector<std::byte> encode_safetensors(const NamedTensors& tensors);
void write_safetensors(const NamedTensors& tensors, const std::filesystem::path& path);

}  // namespace ingot
