// NumPy's .npy and .npz files.
#pragma once

#include <filesystem>

#include "ingot/array.hpp"
#include "support/file.hpp"

namespace ingot::cli {

struct NamedArray {
  std::string name;
  Array array;
};

/// Takes either byte order and either memory order. `name` is for messages.
Array decode_npy(const SharedBytes& file, const std::string& name);
/// Dtypes that the format lacks, such as bfloat16 and int4, are written as float32, int8 or uint8.
std::string encode_npy(const Array& array);

inline Array read_npy(const std::filesystem::path& path) { return decode_npy(map_file(path), path.string()); }

std::vector<NamedArray> read_npz(const std::filesystem::path& path);
void write_npz(const std::filesystem::path& path, const std::vector<NamedArray>& arrays);

}  // namespace ingot::cli
