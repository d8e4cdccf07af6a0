// The key under which the compile cache stores a module.
#pragma once

#include "driver/targets/target.hpp"

namespace ingot::driver {

/// A tensor with its axes sorted by decreasing stride, made dense. A transposed weight needs no copy for
/// that, which makes it cheap to hash.
struct StorageOrder {
  Integers axes;
  Tensor dense;
};
StorageOrder in_storage_order(const Tensor& tensor);

/// Returns the BLAKE3 hash, in hexadecimal, of all that a compile depends on: the program with its weights,
/// wherever they were read from, the options, the target, and the builds of Ingot, LLVM and NVRTC.
std::string cache_key(const graph::Program& program, const Options& options, const Target& target);

}  // namespace ingot::driver
