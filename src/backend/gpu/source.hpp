// Prints Kernel IR as GPU source code. A kernel has the same text in OpenCL C and in CUDA C++, and a prelude
// for each language hides the differences.
#pragma once

#include "backend/gpu/target.hpp"
#include "ir/kernel/ir.hpp"

namespace ingot::gpu {

/// Returns the definitions that must precede a program's kernels.
std::string source_prelude(const Target& target);

/// Returns a kernel's source. Its parameters match `runtime::Dispatch`: a buffer and a byte offset for each
/// pointer, then the integers, the number of tasks, the number of workers, the address of the failure word,
/// and the base that is added to this launch's failure numbers.
std::string to_source(const std::string& name, const kernel::Function& kernel);

}  // namespace ingot::gpu
