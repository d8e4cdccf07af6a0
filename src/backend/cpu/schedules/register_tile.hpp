// The register tile: the GEMM micro-kernel (Goto, BLIS) from which every product on a CPU is built, with
// helpers that split loops for it. It keeps MR × NR sums in vector registers, and adds an outer product in
// each step:
//
//   for each k
//     load the NR columns of B[k] as vectors
//     for each of the MR rows, unrolled:  sums[row] += broadcast(A[row, k]) * B[k]
//
// A *panel* is NR columns of the packed B, and the *depth* is the extent of k. With a dot instruction, one
// step covers several values of k.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/kernel/builder.hpp"

namespace ingot::cpu {

using ingot::ceil_divide;
using kernel::Val;

inline std::int64_t ceil_divide(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// A callback that consumes a contraction's or a pool's element at an index, after `Elements::pin` has set
/// it.
using Sink = FunctionRef<void(const Index&)>;

/// A range of a loop: `count` iterations from `first`.
struct LoopRange {
  Dim first;
  Dim count;

  Dim end() const { return first + count; }
};

/// Splits `total` iterations into the fewest ranges of at most `longest`, and into at least one.
class LoopSplit {
 public:
  LoopSplit(const Dim& total, std::int64_t longest);

  const Dim& pieces() const { return pieces_; }
  const Dim& length() const { return length_; }
  LoopRange operator[](const Dim& piece) const;

 private:
  Dim total_;
  Dim pieces_;
  Dim length_;
};

/// Returns into how many shares, at most `most`, to split each of `tasks` so that the workers' load is
/// balanced. Shares repeat some of their task's work. The kernel needs the symbol `instr::workers()`.
Dim count_shares(const Dim& tasks, const Dim& most);

/// Returns range number `share` when `total` is divided as evenly as possible into `shares`.
LoopRange share_of(kernel::Builder& code, const Dim& total, const Dim& shares, const Dim& share);

/// Replaces a dim that is known to be in [0, high] by a symbol, so that addresses built from it stay simple.
inline Dim as_symbol(kernel::Builder& code, const Dim& dim, const Dim& high) {
  return dim.is_constant() ? dim : code.symbol_for(code.value(dim), 0, high);
}

enum class StepMethod : std::uint8_t {
  plain,   ///< a multiply-add
  dotted,  ///< one of the target's dots
};

/// What a register tile does in one step.
struct TileStep : Dot {
  explicit TileStep(const Dot& dot) : Dot(dot), method(StepMethod::dotted) {}
  TileStep(const Target& target, DType dtype)
      : Dot{.left = dtype, .right = dtype, .depth = 1, .is_fused = target.has_fused_multiply_add} {}

  DType sums() const {
    return method == StepMethod::dotted && !is_float(left) ? DType::i32 : arithmetic_dtype(left);
  }
  /// Returns how many steps' factors of a row one load fetches.
  int per_load(const Target& target) const {
    return target.multiplies_by_lane ? std::max(target.vector_bytes / (depth * traits(left).bytes), 1) : 1;
  }

  StepMethod method = StepMethod::plain;
};

/// Returns the maximum height (MR) of a tile that is `vectors` wide and fits in the registers.
int tallest_tile(const Target& target, std::int64_t vectors, const TileStep& step);

/// The division of a product's rows into register tiles.
class RowTiles {
 public:
  RowTiles(const Dim& rows, int tallest)
      : rows_(rows), tallest_(tallest), count_(ceil_divide(rows, tallest)) {}

  int tallest() const { return tallest_; }
  const Dim& count() const { return count_; }
  /// Return the rows of one tile, and of a range of tiles.
  LoopRange operator[](const Dim& tile) const;
  LoopRange rows_of(const LoopRange& tiles) const;

  /// Emits a branch on the tile's height, with a copy of `body` for each height, since registers cannot be
  /// indexed.
  void dispatch(kernel::Builder& code, const Dim& tile,
                FunctionRef<void(const Dim& first_row, int height)> body) const;

 private:
  Dim first_row(const Dim& tile) const;

  Dim rows_;
  int tallest_;
  Dim count_;
};

/// A block of accumulators in registers, a few rows by a few vectors, which start at 0.
class RegisterTile {
 public:
  /// Callbacks that return the operands' elements at a depth. In `Right`, the factors that one dot takes from
  /// a column are adjacent.
  using Left = FunctionRef<Val(int row, const Dim& depth)>;
  using Right = FunctionRef<Val(const Dim& depth, const Dim& offset)>;

  /// The tile spans `panels` panels of `width` columns each.
  RegisterTile(kernel::Builder& code, const Target& target, const TileStep& step, int height,
               std::int64_t width, std::int64_t panels = 1);

  /// Emits the loop over `steps`. Each iteration first calls `begin` with its first step, for prefetching.
  void add(
      const Dim& steps, Left left, Right right, kernel::Builder::LoopBody begin = [](const Dim&) {}) const;
  /// Adds `left(row) * right(column)` to each sum.
  void multiply_add(FunctionRef<Val(int row)> left, FunctionRef<Val(const Dim& column)> right) const;

  const std::vector<kernel::Variable>& accumulators() const { return sums_; }
  /// Returns the vector of sums that starts at a column.
  Val at(int row, const Dim& column) const { return sum(row, column.constant_term() / lanes_).get(); }
  void for_each(FunctionRef<void(int row, const Dim& column, const kernel::Variable& sum)> visit) const;
  /// Load and store the sums, in memory whose rows are `stride` elements apart.
  void load(Val memory, const Dim& stride) const;
  void store(Val memory, const Dim& stride) const;

 private:
  const kernel::Variable& sum(std::int64_t row, std::int64_t vector) const {
    return sums_[(row * vectors_) + vector];
  }
  Val vector_of(int lanes, FunctionRef<Val(const Dim& lane)> element) const;
  void take_steps(const Dim& first, int count, Left left, Right right) const;
  void dot(FunctionRef<Val(int row)> left, FunctionRef<Val(const Dim& offset)> right) const;
  void exchange_halves() const;

  kernel::Builder& code_;
  const Target& target_;
  TileStep step_;
  int lanes_;
  int height_;
  std::int64_t width_;
  std::int64_t vectors_;
  std::vector<kernel::Variable> sums_;
};

/// Returns the panel and the depth slice that follow the current ones, for prefetching. Weights are visited
/// in this order: a run of panels at one depth slice, the same run at the next slice, and finally the next
/// run.
std::pair<Dim, Dim> next_slice(kernel::Builder& code, const LoopRange& panels, const Dim& panel,
                               const Dim& depths, const Dim& depth);

/// One tile's share of prefetching the next slice of weights: `pace` elements per step, from `start`.
struct Prefetch {
  Dim start;
  Dim pace;

  /// The slice starts at `piece`, has `steps` × `width` elements, and is shared among `tiles`.
  Prefetch(kernel::Builder& code, const Dim& piece, const Dim& steps, std::int64_t width, const Dim& tiles,
           const Dim& tile)
      : pace(as_symbol(code, ceil_divide(width, max(tiles, 1)), width)) {
    start = piece + tile * steps * pace;
  }

  void at_step(kernel::Builder& code, Val weights, const Dim& step) const {
    code.prefetch(weights, start + step * pace);
  }
};

}  // namespace ingot::cpu
