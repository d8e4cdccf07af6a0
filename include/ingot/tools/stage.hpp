// The points at which a compile can print its intermediate representation.
#pragma once

#include <cstdint>

namespace ingot::inline v1 {

enum class Stage : std::uint8_t {
  graph,      ///< Graph IR as imported, with the shapes and dims that the options fix
  optimized,  ///< Graph IR after the optimizing passes
  fused,      ///< Graph IR with a region for each kernel
  instr,      ///< Instr IR: buffers and kernel launches
  kernel,     ///< Kernel IR: loops over vectors
  source,     ///< the CUDA C++ or OpenCL C of a GPU target
  llvm,       ///< LLVM IR
  assembly,
};

}  // namespace ingot::inline v1
