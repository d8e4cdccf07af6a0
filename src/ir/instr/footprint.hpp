// Formulas for the memory that a placed program uses, and for the lower bound that its live buffers set.
#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::instr {

/// A size, as a formula of the input dims, the number of workers and the auxiliary symbols in `definitions`.
struct Footprint {
  Dim bytes;
  Block definitions;
};

/// A callback that substitutes known values for some of the input dims, or for the workers, in a size.
using Fixing = FunctionRef<Dim(const Dim&)>;

/// Returns the size of the arena.
Footprint workspace_of(const Program& program, Fixing fix);

/// Whether a kernel's scratch memory counts.
enum class Scratch : std::uint8_t { included, excluded };

/// Returns the peak total size of the arena buffers that are live at once, without padding.
Footprint peak_of(const Program& program, Scratch scratch, Fixing fix);

/// Formats a footprint as `BYTES where SYMBOL = VALUE; SYMBOL = VALUE`.
std::string to_string(const Footprint& footprint);

}  // namespace ingot::instr
