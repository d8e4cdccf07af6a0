// The part of abi.hpp that tells a host what a kernel's matrix product or convolution is, so that a library
// may compute it. Every field is one machine word, and strides count elements.
#pragma once

#include <array>
#include <cstdint>

namespace ingot::abi {

/// The sums are dense: [batch, rows, columns].
struct Matmul {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  /// Of each operand: along the batch, its rows and its columns.
  std::array<std::int64_t, 3> left;
  std::array<std::int64_t, 3> right;
};

/// All is dense. The input and the sums are [images, height, width, channels], and the filters are
/// [outputs, height, width, channels / groups].
struct Convolution {
  using Pair = std::array<std::int64_t, 2>;

  std::int64_t images;
  std::int64_t channels;
  std::int64_t groups;
  std::int64_t outputs;
  Pair input;
  Pair window;
  Pair output;
  Pair strides;
  Pair dilations;
  Pair before;
  Pair after;
};

/// Products are summed in f32, whatever the dtypes.
struct Problem {
  enum class Kind : std::int64_t { matmul, convolution };

  Kind kind;
  std::int64_t dtype;
  std::int64_t sums_dtype;
  std::int64_t allows_tf32;
  std::int64_t multiplications;
  /// The one that `kind` names. The other is zeros.
  Matmul matmul;
  Convolution convolution;
};

/// The least work for which a library may be worth loading and timing.
constexpr std::int64_t fewest_multiplications(Problem::Kind kind) {
  return std::int64_t{1} << (kind == Problem::Kind::matmul ? 24U : 28U);
}

/// A kernel that runs before or after the library. It takes the arguments of the launch, but for its scratch
/// memory, which is `bytes` that all its workers share. There is none if `bytes` is 0.
struct HelperKernel {
  std::int64_t kernel;
  std::int64_t tasks;
  std::int64_t workers;
  std::int64_t bytes;
};

struct Contraction {
  struct Operand {
    std::int64_t argument;
    std::int64_t offset;  ///< in bytes
  };

  Problem problem;
  std::array<Operand, 2> operands;
  /// From the first element of the launch's result to the end of its last.
  std::int64_t result_bytes;
  /// Writes the second operand to its scratch memory, in the order that the library takes.
  HelperKernel packer;
  /// Makes the result from sums in its scratch memory. Without it, the sums are the result.
  HelperKernel epilogue;
};

}  // namespace ingot::abi
