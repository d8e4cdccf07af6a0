// How much memory a placed program takes, and how little it could.
#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::instr {

/// A formula of the input dims, the workers, and symbols that it defines.
struct Footprint {
  Dim bytes;
  Block definitions;
};

/// Gives values to some of the input dims and the workers in a size.
using Fixing = FunctionRef<Dim(const Dim&)>;

Footprint workspace_of(const Program& program, Fixing fix);

/// Whether a kernel's scratch memory counts.
enum class Scratch : std::uint8_t { included, excluded };

/// The most bytes of arena buffers that are live at once, without padding.
Footprint peak_of(const Program& program, Scratch scratch, Fixing fix);

/// `BYTES where SYMBOL = VALUE; SYMBOL = VALUE`
std::string to_string(const Footprint& footprint);

}  // namespace ingot::instr
