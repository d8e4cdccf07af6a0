// The back end's IR. A layer is what the device does in one pass over a result: an optional convolution, and
// then steps of the vector unit. Tiling and scheduling see only layers, and never Ingot's graphs.
#pragma once

#include <optional>
#include <vector>

#include "device/isa.hpp"

namespace npu {

/// One sample of a tensor. DRAM holds it as [planes, height, width, lanes], where a plane is a block of
/// `lanes` channels.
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

/// A tensor as a load sees it: shifted down by `top` and right by `left`, and surrounded by bytes of `fill`.
struct PaddedTensor {
  Tensor tensor;
  Word top = 0, left = 0, fill = 0;
};

/// How a window moves along one axis.
struct WindowAxis {
  Word taps = 1, stride = 1, dilation = 1;

  /// Returns the extent of the input that `positions` adjacent outputs read with `some_taps` adjacent taps.
  Word reach(Word positions, Word some_taps) const {
    return ((positions - 1) * stride) + ((some_taps - 1) * dilation) + 1;
  }
};

/// A convolution. A matrix product is a convolution with a single tap.
struct Convolution {
  PaddedTensor input;
  WindowAxis down, across;
  /// The address of the weights among the constants: a lanes × lanes square for each [output plane, input
  /// plane, tap].
  Word weights = 0;

  Word taps() const { return down.taps * across.taps; }
};

/// Accumulators that hold a tile of some value.
struct Register {
  /// What the register holds: the convolution's sums, one of the layer's operands, or one of its constant
  /// rows.
  enum class Kind { sums, operand, row };

  Kind kind = Kind::sums;
  Word number = 0;
};

struct VectorStep {
  Operation operation;
  Register target, left, right;
  Requantization requant;
};

struct Layer {
  Tensor result;
  std::optional<Convolution> convolution{};
  std::vector<PaddedTensor> operands{};
  /// The address of the constant rows among the constants: an accumulator for each [row, plane].
  Word rows_address = 0;
  Word rows = 0;
  std::vector<VectorStep> steps{};
  /// Holds the result after the steps.
  Register output{};

  /// Returns the number of registers that hold a whole tile, which the constant rows do not.
  Word registers() const { return std::ssize(operands) + (convolution ? 1 : 0); }
};

}  // namespace npu
