#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::instr {

/// Lets a caller give each of the first `count` outputs the memory of the input of the same number, which has
/// its type. A call that fails leaves those inputs as they were. What computes those outputs must follow the
/// last `Call`.
void allow_overwriting(Program& program, std::size_t count);

}  // namespace ingot::instr
