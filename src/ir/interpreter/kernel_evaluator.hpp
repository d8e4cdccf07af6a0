// An interpreter for Kernel IR, which runs kernels without LLVM.
#pragma once

#include <span>

#include "ir/kernel/ir.hpp"

namespace ingot::interpreter {

/// The status that a kernel returned. Only a failed bounds check sets `index` and `extent`.
struct KernelStatus {
  std::int32_t status = 0;
  std::int64_t index = 0;
  std::int64_t extent = 0;
};

/// Runs all tasks of a kernel, one after another. An argument is an i64 or an address. Each instruction works
/// on a whole vector, so wide vectors make interpretation cheap.
KernelStatus evaluate(const kernel::Function& function, std::span<const std::int64_t> arguments);

}  // namespace ingot::interpreter
