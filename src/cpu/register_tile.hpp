// The register tile, from which every product on a CPU is made, and the cutting of loops that goes with it.
#pragma once

#include "cpu/target.hpp"
#include "kernel/builder.hpp"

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

/// What a register tile does in one step.
enum class Method : std::uint8_t {
  plain,         ///< a multiply-add
  dotted,        ///< a dot of bytes or of bf16
  dotted_words,  ///< a dot of i16, which on most processors is a product and then a sum
  decoded,       ///< a multiply-add for each code in a byte
};

/// The most rows of a tile that is `vectors` wide.
int tallest_tile(const Target& target, std::int64_t vectors, Method method = Method::plain);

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
  RegisterTile(kernel::Builder& code, const Target& target, DType dtype, int height, std::int64_t width);

  int height() const { return height_; }

  /// Adds `left(row) * right(column)` to each sum.
  void step(FunctionRef<Val(int row)> left, FunctionRef<Val(const Dim& column)> right) const;
  /// The same for `count` products at once, where `right` has each column's factors side by side.
  void dot(int count, FunctionRef<Val(int row, const Dim& i)> left,
           FunctionRef<Val(const Dim& place)> right) const;

  /// The vector of sums that starts at a column.
  Val at(int row, const Dim& column) const {
    return sums_[(row * vectors_) + (column.constant_term() / lanes_)].get();
  }
  void for_each(FunctionRef<void(int row, const Dim& column, const kernel::Variable& sum)> visit) const;
  /// In memory, rows are `stride` elements apart.
  void load(Val memory, const Dim& stride) const;
  void store(Val memory, const Dim& stride) const;

 private:
  kernel::Builder& code_;
  int lanes_;
  int height_;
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
