// NumPy's .npy and .npz files.
#pragma once

#include <filesystem>

#include "support/file.hpp"
#include "support/tensor.hpp"

namespace ingot {

struct ArchiveEntry {
  std::string name;
  Tensor tensor;
};

/// Takes either byte order and either memory order. `name` is for messages.
Tensor decode_npy(const SharedBytes& file, const std::string& name);
/// Dtypes that the format lacks, such as bfloat16 and int4, are written as float32, int8 or uint8.
std::string encode_npy(const Tensor& tensor);

inline Tensor read_npy(const std::filesystem::path& path) {
  return decode_npy(map_file(path), path.string());
}

std::vector<ArchiveEntry> read_npz(const std::filesystem::path& path);
void write_npz(const std::filesystem::path& path, const std::vector<ArchiveEntry>& entries);

}  // namespace ingot
