// Reads and writes NumPy's .npy and .npz files.
#pragma once

#include <filesystem>
#include <functional>

#include "support/file.hpp"
#include "support/tensor.hpp"

namespace ingot {

struct ArchiveEntry {
  std::string name;
  Tensor tensor;
};

/// Decodes a .npy file of either endianness, in C or Fortran order. `name` is for messages.
Tensor decode_npy(const SharedBytes& file, const std::string& name);
/// Dtypes that the format lacks, such as bfloat16 and int4, are written as float32, int8 or uint8.
std::string encode_npy(const Tensor& tensor);

inline Tensor read_npy(const std::filesystem::path& path) {
  return decode_npy(read_file(path), path.string());
}

/// An entry of an archive is decoded only when it is read, so an unused one may hold strings or objects.
struct StoredArray {
  std::string name;
  std::function<Tensor()> read;
};

std::vector<StoredArray> open_npz(const std::filesystem::path& path);
void write_npz(const std::filesystem::path& path, const std::vector<ArchiveEntry>& entries);

}  // namespace ingot
