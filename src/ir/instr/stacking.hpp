// Orders the buffers of an arena by address. Each buffer is a *box*, with a lifetime as its width and a size
// as its height. Only the order is fixed at compile time. At run time each buffer starts at the highest end
// of the conflicting buffers below it, so the layout is valid for any sizes.
#pragma once

#include <array>

#include "ir/instr/lifetimes.hpp"

namespace ingot::instr {

/// A size in bytes, evaluated at each of a few sample values of the dims.
using Sampled = std::array<std::int64_t, 6>;

struct Box {
  Span life;
  Sampled size;  ///< positive
  /// The indices of the boxes whose lifetimes overlap this box's.
  std::vector<std::size_t> conflicts;
};

struct Layer {
  std::size_t box;
  /// The boxes that this box rests on. Every conflicting box below it is one of these, or is below one of
  /// them.
  std::vector<std::size_t> supports;
};

/// Returns all boxes, each after its supports, in an order that keeps the stack low at every sample.
std::vector<Layer> stack_boxes(std::span<const Box> boxes);

}  // namespace ingot::instr
