// Kernel IR as source. Kernels have the same text in OpenCL C and in CUDA C++, and a prelude makes up the
// difference.
#pragma once

#include "backend/gpu/target.hpp"
#include "ir/kernel/ir.hpp"

namespace ingot::gpu {

/// What goes before the kernels of a program.
std::string source_prelude(const Target& target);

/// The parameters are those of `runtime::Dispatch`: for each pointer a buffer and an offset in bytes, the
/// integers, and then the tasks, the workers, the word for a failure and the number before this launch's
/// first.
std::string to_source(const std::string& name, const kernel::Function& kernel);

}  // namespace ingot::gpu
