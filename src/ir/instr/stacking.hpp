// Which buffer of an arena lies above which. That is all that is decided when a model is compiled: each
// buffer then rests on the highest of those below it, whatever their sizes turn out to be.
#pragma once

#include <array>

#include "ir/instr/lifetimes.hpp"

namespace ingot::instr {

/// A number of bytes at each of a few samples of the dims.
using Sampled = std::array<std::int64_t, 6>;

struct Box {
  Span life;
  Sampled size;  ///< positive
  /// The positions of the boxes that are live at some time when this is.
  std::vector<std::size_t> conflicts;
};

struct Layer {
  std::size_t box;
  /// Every conflict that lies below it is one of these, or below one of them.
  std::vector<std::size_t> supports;
};

/// All boxes, each after its supports, such that the stack is low at every sample.
std::vector<Layer> stack_boxes(std::span<const Box> boxes);

}  // namespace ingot::instr
