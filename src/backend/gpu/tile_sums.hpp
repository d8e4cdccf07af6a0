// Register tiling: a tile of accumulators that is distributed over a thread block's registers. Matmuls,
// convolutions and attention all multiply with it.
#pragma once

#include "backend/gpu/thread_block.hpp"

namespace ingot::gpu {

/// The hardware that multiplies. A *unit* is either one thread that uses FMAs, or one warp that uses tensor
/// cores.
struct Cores {
  /// Chooses the cores for a contraction in `dtype`.
  Cores(const Target& target, DType dtype);

  std::int64_t threads_in_unit() const { return are_tensor ? warp_size : 1; }
  /// Returns the number of positions along the reduction axis that a unit handles at once.
  std::int64_t steps() const { return are_tensor ? 32 / size_of(operands) : 4; }

  bool are_tensor;
  /// The dtype of the operands in shared memory.
  DType operands;
  DType sums;
};

/// The division of a tile among a thread block's units. The units form `parts` groups, each of which sums a
/// part of the reduction axis (split-K within the block), so that a small tile still has work for every unit.
struct Tiling {
  /// Returns nothing if a unit would get too few sums or too many. All sizes must be powers of two.
  static std::optional<Tiling> of(const Cores& cores, std::int64_t threads, std::int64_t rows,
                                  std::int64_t columns, std::int64_t parts = 1);

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t parts;
  /// The size of the subtile that one unit computes.
  std::int64_t own_rows;
  std::int64_t own_columns;
};

class TileSums {
 public:
  /// Creates accumulators that are all zero.
  TileSums(const ThreadBlock& thread_block, const Cores& cores, const Tiling& tiling);

  /// Accumulates `left` x `right`. The rows of both must be contiguous, except that on tensor cores `right`
  /// may have contiguous columns instead.
  void add_product(const SharedMatrix& left, const SharedMatrix& right) const;
  /// Returns the registers in which this thread holds its sums.
  std::vector<kernel::Variable> accumulators() const {
    return mapped(fragments_, [](const Fragment& fragment) { return fragment.sums; });
  }
  /// Adds the sums of a tile with the same tiling.
  void add(const TileSums& other) const;
  void scale_rows(FunctionRef<Val(const Dim& row)> factor) const;
  /// Stores the sums. The parts of a split reduction are stored one below another.
  void store(const SharedMatrix& destination) const;

 private:
  /// A vector of adjacent sums in one row, which one thread holds.
  struct Fragment {
    Dim row;
    Dim column;
    kernel::Variable sums;
  };

  void multiply_in_threads(const SharedMatrix& left, const SharedMatrix& right, const Dim& step) const;
  void multiply_in_warps(const SharedMatrix& left, const SharedMatrix& right, const Dim& step) const;
  /// Loads four 8x8 matrices with `ldmatrix`.
  std::vector<Val> load_matrices(const SharedMatrix& matrix, const Dim& row, const Dim& column,
                                 bool transposes) const;
  /// Loads the right operand's words for 16 columns: two for the first eight, and two for the rest.
  std::vector<Val> load_columns(const SharedMatrix& right, const Dim& step, const Dim& column) const;

  kernel::Builder& code_;
  Cores cores_;
  Tiling tiling_;
  /// The unit's coordinates: [0] is its part of the reduction, and [1] and [2] are the row and column of its
  /// subtile.
  Index unit_;
  /// The thread's number in its unit.
  Dim thread_in_unit_;
  /// The number of sums in a fragment.
  int width_;
  /// This thread's fragments, in row-major order.
  std::vector<Fragment> fragments_;
};

}  // namespace ingot::gpu
