// A layer is what the device does in one pass over a result: perhaps a convolution, and then steps of the
// vector unit. Tiling and scheduling know only this, and nothing of Ingot's graphs.
#pragma once

#include <optional>
#include <vector>

#include "device/isa.hpp"

namespace npu {

/// One sample of a tensor. DRAM holds it as [planes, height, width, lanes].
struct Image {
  Format format;
  Word height, width, channels;

  Word planes() const { return ceil_divide(channels, lanes); }
  Word entries() const { return planes() * height * width; }
  Word lines() const { return entries() * lines_of(format); }
};

struct Tensor {
  Image image;
  Word address = 0;
};

/// A tensor as a load sees it: moved down and to the right, with bytes of `fill` all around.
struct Source {
  Tensor tensor;
  Word top = 0, left = 0, fill = 0;
};

/// How a window moves along one axis.
struct Slide {
  Word taps = 1, stride = 1, dilation = 1;

  /// The extent of the input that some adjacent positions read with some adjacent taps.
  Word reach(Word positions, Word some_taps) const {
    return ((positions - 1) * stride) + ((some_taps - 1) * dilation) + 1;
  }
};

/// A matrix product is one of a single tap.
struct Convolution {
  Source input;
  Slide down, across;
  /// Among the constants: a square for each [output plane, input plane, tap].
  Word weights = 0;

  Word taps() const { return down.taps * across.taps; }
};

/// Accumulators that hold a tile of some value.
struct Register {
  /// The convolution's, one of the layer's operands, or one of its constant rows.
  enum class Kind { sums, operand, row };

  Kind kind = Kind::sums;
  Word number = 0;
};

struct Step {
  Operation operation;
  Register target, left, right;
  Codes codes;
};

struct Layer {
  Tensor result;
  std::optional<Convolution> convolution{};
  std::vector<Source> operands{};
  /// Among the constants: an accumulator for each [row, plane].
  Word rows_address = 0;
  Word rows = 0;
  std::vector<Step> steps{};
  /// Holds the result after the steps.
  Register outcome{};

  /// Those of a whole tile.
  Word registers() const { return std::ssize(operands) + (convolution ? 1 : 0); }
};

}  // namespace npu
