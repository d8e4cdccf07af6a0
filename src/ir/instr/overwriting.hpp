// The `overwrite` pass, which makes it safe for outputs to alias inputs (buffer donation).
#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::instr {

/// Lets a caller pass the same memory for output i and input i, for each i below `count`. The two must have
/// the same type. A run that fails leaves those inputs unchanged. The instructions that compute those outputs
/// must come after the last `Call`.
void allow_overwriting(Program& program, std::size_t count);

}  // namespace ingot::instr
