// The part of the ABI (abi.hpp) that describes a kernel's matrix product or convolution to the host, so that
// a vendor library such as cuBLAS or cuDNN may compute it instead. Every field is one machine word, and
// strides count elements.
#pragma once

#include <array>
#include <cstdint>

namespace ingot::abi {

/// A batched matrix product. Its result, the sums, is dense with shape [batch, rows, columns].
struct Matmul {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  /// The strides of each operand along its batch, row and column axes.
  std::array<std::int64_t, 3> left;
  std::array<std::int64_t, 3> right;
};

/// A 2-D convolution of dense tensors. The input and the sums are [images, height, width, channels], and the
/// filters are [outputs, height, width, channels / groups].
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
  Pair before;  ///< the padding at the start of each axis
  Pair after;   ///< the padding at its end
};

/// The computation that a library is asked for. Products are accumulated in f32, whatever the dtypes.
struct Problem {
  enum class Kind : std::int64_t { matmul, convolution };

  Kind kind;
  std::int64_t dtype;
  std::int64_t sums_dtype;
  std::int64_t allows_tf32;
  std::int64_t multiplications;
  /// Only the member that `kind` names is set. The other is all zeros.
  Matmul matmul;
  Convolution convolution;
};

/// Returns the size of the smallest problem for which a library may be worth loading and benchmarking.
constexpr std::int64_t fewest_multiplications(Problem::Kind kind) {
  return std::int64_t{1} << (kind == Problem::Kind::matmul ? 24U : 28U);
}

/// A generated kernel that runs before or after the library call. It takes the same arguments as the launch,
/// except that its scratch memory is one block of `bytes` bytes that all its workers share. If `bytes` is 0,
/// there is no such kernel.
struct HelperKernel {
  std::int64_t kernel;
  std::int64_t tasks;
  std::int64_t workers;
  std::int64_t bytes;
};

/// The recipe that replaces a launch by a library call: `packer`, then `problem`, then `epilogue`.
struct Contraction {
  /// The location of an operand, as an offset from one of the launch's arguments.
  struct Operand {
    std::int64_t argument;
    std::int64_t offset;  ///< in bytes
  };

  Problem problem;
  std::array<Operand, 2> operands;
  /// The distance from the first element of the launch's result to the end of its last.
  std::int64_t result_bytes;
  /// The kernel that copies the second operand to its scratch memory, in the layout that the library takes.
  HelperKernel packer;
  /// The kernel that computes the result from the sums in its scratch memory. If there is none, the sums are
  /// the result.
  HelperKernel epilogue;
};

}  // namespace ingot::abi
