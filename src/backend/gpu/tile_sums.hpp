// A tile of sums in a team's registers. Matrix products, convolutions and attention all multiply with it.
#pragma once

#include "backend/gpu/thread_block.hpp"

namespace ingot::gpu {

/// What multiplies: each thread by itself, or each warp on a tensor core. Either is a *unit*.
struct Cores {
  /// For a contraction in this dtype.
  Cores(const Target& target, DType dtype);

  std::int64_t threads_in_unit() const { return are_tensor ? warp_size : 1; }
  /// The steps of the depth that a unit takes at once.
  std::int64_t steps() const { return are_tensor ? 32 / size_of(operands) : 4; }

  bool are_tensor;
  /// In shared memory.
  DType operands;
  DType sums;
};

/// How a team's units share a tile. They form `parts` groups, each of which sums a part of the depth, so a
/// small tile still has work for all.
struct Tiling {
  /// Nothing if a unit would get too few sums, or too many. All sizes are powers of two.
  static std::optional<Tiling> of(const Cores& cores, std::int64_t threads, std::int64_t rows,
                                  std::int64_t columns, std::int64_t parts = 1);

  std::int64_t rows;
  std::int64_t columns;
  std::int64_t parts;
  /// Of one unit.
  std::int64_t own_rows;
  std::int64_t own_columns;
};

class TileSums {
 public:
  /// They start at zero.
  TileSums(const ThreadBlock& team, const Cores& cores, const Tiling& tiling);

  /// The rows of `left` are contiguous. So are those of `right`, or on tensor cores its columns.
  void add_product(const SharedMatrix& left, const SharedMatrix& right) const;
  /// Gives the registers in which this thread holds its sums.
  std::vector<kernel::Variable> accumulators() const {
    return mapped(runs_, [](const Run& run) { return run.sums; });
  }
  /// Adds the sums of a tile with the same tiling.
  void add(const TileSums& other) const;
  void scale_rows(FunctionRef<Val(const Dim& row)> factor) const;
  /// Each part's rows follow those of the one before.
  void store(const SharedMatrix& destination) const;

 private:
  /// Sums that lie side by side.
  struct Run {
    Dim row;
    Dim column;
    kernel::Variable sums;
  };

  void multiply_in_threads(const SharedMatrix& left, const SharedMatrix& right, const Dim& step) const;
  void multiply_in_warps(const SharedMatrix& left, const SharedMatrix& right, const Dim& step) const;
  std::vector<Val> load_blocks(const SharedMatrix& matrix, const Dim& row, const Dim& column,
                               bool transposes) const;
  /// The words for 16 columns: two for the first eight, and two for the rest.
  std::vector<Val> load_columns(const SharedMatrix& right, const Dim& step, const Dim& column) const;

  kernel::Builder& code_;
  Cores cores_;
  Tiling tiling_;
  /// The unit's part, and its place among the tile's rows and columns.
  Index unit_;
  /// The thread's number in its unit.
  Dim member_;
  int width_;
  /// By row, and then by column.
  std::vector<Run> runs_;
};

}  // namespace ingot::gpu
