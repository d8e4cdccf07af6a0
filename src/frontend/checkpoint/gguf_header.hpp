// Parses the header of one GGUF file, of version 2 or 3. All numbers are little-endian.
//
//   "GGUF"  version: u32  tensor count: u64  metadata count: u64
//   metadata   key: string  type: u32  value
//   tensors    name: string  rank: u32  dims, innermost first: u64[rank]  ggml type: u32  offset: u64
//   padding to `general.alignment`, and then the data, from which the offsets count
//
// A string is a u64 length and its bytes. An array is a u32 type, a u64 count and its items.
#pragma once

#include "frontend/checkpoint/checkpoint.hpp"

namespace ingot::checkpoint {

/// Returns the file's tensors, and its metadata as settings with their keys whole.
Checkpoint read_gguf_header(const std::filesystem::path& path);

}  // namespace ingot::checkpoint
