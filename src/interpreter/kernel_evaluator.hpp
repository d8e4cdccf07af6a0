#pragma once

#include <span>

#include "kernel/ir.hpp"

namespace ingot::interpreter {

/// Runs all tasks of a kernel, one after another, and returns its status. An argument is an i64 or an
/// address. Each instruction works on a whole vector, so wide vectors make interpretation cheap.
std::int32_t evaluate(const kernel::Function& function, std::span<const std::int64_t> arguments);

}  // namespace ingot::interpreter
