// The register tile, from which every product on a CPU is made, and the cutting of loops that goes with it.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/kernel/builder.hpp"

namespace ingot::cpu {

using ingot::ceil_divide;
using kernel::Val;

inline std::int64_t ceil_divide(std::int64_t dividend, std::int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

/// Part of a loop: `count` steps from `first`.
struct Stretch {
  Dim first;
  Dim count;

  Dim end() const { return first + count; }
};

/// `total` steps as the fewest stretches of at most `longest`, and at least one.
class Cut {
 public:
  Cut(const Dim& total, std::int64_t longest);

  const Dim& pieces() const { return pieces_; }
  const Dim& length() const { return length_; }
  Stretch operator[](const Dim& piece) const;

 private:
  Dim total_;
  Dim pieces_;
  Dim length_;
};

/// Into how many shares, at most `most`, to cut each of some tasks so that all workers are busy to the end.
/// Shares repeat some of their task's work. The kernel needs the symbol `instr::workers()`.
Dim count_shares(const Dim& tasks, const Dim& most);

/// One of `shares` stretches that divide `total` as evenly as can be.
Stretch share_of(kernel::Builder& code, const Dim& total, const Dim& shares, const Dim& share);

/// A symbol for a dim that is known to be in [0, high]. Addresses made of it stay simple.
inline Dim named(kernel::Builder& code, const Dim& dim, const Dim& high) {
  return dim.is_constant() ? dim : code.symbol_for(code.value(dim), 0, high);
}

enum class Method : std::uint8_t {
  plain,    ///< a multiply-add
  dotted,   ///< one of the target's dots
  decoded,  ///< a multiply-add for each code in a byte
};

/// What a register tile does in one step.
struct Step : Dot {
  explicit Step(const Dot& dot) : Dot(dot), method(Method::dotted) {}
  Step(const Target& target, DType dtype)
      : Dot{.left = dtype, .right = dtype, .depth = 1, .is_fused = target.has_fused_multiply_add} {}

  DType sums() const { return is_float(left) ? arithmetic_dtype(left) : DType::i32; }
  /// For how many steps one load brings a row's factors.
  int per_load(const Target& target) const {
    return target.multiplies_by_lane ? std::max(target.vector_bytes / (depth * traits(left).bytes), 1) : 1;
  }

  Method method = Method::plain;
};

/// The most rows of a tile that is `vectors` wide.
int tallest_tile(const Target& target, std::int64_t vectors, const Step& step);

/// The rows of a product, dealt out to tiles.
class RowTiles {
 public:
  RowTiles(const Dim& rows, int tallest)
      : rows_(rows), tallest_(tallest), count_(ceil_divide(rows, tallest)) {}

  int tallest() const { return tallest_; }
  const Dim& count() const { return count_; }
  /// The rows of one tile, and of several.
  Stretch operator[](const Dim& tile) const;
  Stretch rows_of(const Stretch& tiles) const;

  /// Registers cannot be indexed, so `body` is built for each height that the tile may have.
  void dispatch(kernel::Builder& code, const Dim& tile,
                FunctionRef<void(const Dim& first_row, int height)> body) const;

 private:
  Dim first_row(const Dim& tile) const;

  Dim rows_;
  int tallest_;
  Dim count_;
};

/// A few rows by a few vectors of sums, which start at 0.
class RegisterTile {
 public:
  /// The elements of the operands at a depth. `right` has each column's factors for a dot side by side.
  using Left = FunctionRef<Val(int row, const Dim& depth)>;
  using Right = FunctionRef<Val(const Dim& depth, const Dim& place)>;

  /// It has `panels` of `width` columns side by side.
  RegisterTile(kernel::Builder& code, const Target& target, const Step& step, int height, std::int64_t width,
               std::int64_t panels = 1);

  /// Adds the products of some steps. Each turn of that loop calls `begin` with its first step.
  void add(
      const Dim& steps, Left left, Right right, kernel::Builder::LoopBody begin = [](const Dim&) {}) const;
  /// Adds `left(row) * right(column)` to each sum.
  void multiply_add(FunctionRef<Val(int row)> left, FunctionRef<Val(const Dim& column)> right) const;

  /// The vector of sums that starts at a column.
  Val at(int row, const Dim& column) const { return sum(row, column.constant_term() / lanes_).get(); }
  void for_each(FunctionRef<void(int row, const Dim& column, const kernel::Variable& sum)> visit) const;
  /// In memory, rows are `stride` elements apart.
  void load(Val memory, const Dim& stride) const;
  void store(Val memory, const Dim& stride) const;

 private:
  const kernel::Variable& sum(std::int64_t row, std::int64_t vector) const {
    return sums_[(row * vectors_) + vector];
  }
  Val vector_of(int lanes, FunctionRef<Val(const Dim& lane)> element) const;
  void take_steps(const Dim& first, int count, Left left, Right right) const;
  void dot(FunctionRef<Val(int row)> left, FunctionRef<Val(const Dim& place)> right) const;
  void exchange_halves() const;

  kernel::Builder& code_;
  const Target& target_;
  Step step_;
  int lanes_;
  int height_;
  std::int64_t width_;
  std::int64_t vectors_;
  std::vector<kernel::Variable> sums_;
};

/// Weights are met in pieces: a run of panels at one depth, then at the next, and then the next run.
/// Gives the panel and the depth of the piece that follows, for the tiles of this one to prefetch.
std::pair<Dim, Dim> next_piece(kernel::Builder& code, const Stretch& panels, const Dim& panel,
                               const Dim& depths, const Dim& depth);

/// A tile's part in fetching the next piece: from `start`, `pace` elements for each of its own steps.
struct Prefetch {
  Dim start;
  Dim pace;

  /// `tiles` share a piece of `steps` × `width` elements.
  Prefetch(kernel::Builder& code, const Dim& piece, const Dim& steps, std::int64_t width, const Dim& tiles,
           const Dim& tile)
      : pace(named(code, ceil_divide(width, max(tiles, 1)), width)) {
    start = piece + tile * steps * pace;
  }

  void at_step(kernel::Builder& code, Val weights, const Dim& step) const {
    code.prefetch(weights, start + step * pace);
  }
};

}  // namespace ingot::cpu
