// A block of a matrix in scratch memory, which is written by rows and read by columns.
//
// The columns are transposed one *strip* at a time: as many as fill 16 bytes. Every vector unit interleaves
// cheaply within 16 bytes, so loads bring each 16-byte piece to its place, and perfect shuffles do the rest.
// With 4 elements to a piece, and vectors of two pieces:
//
//   a0 a1 a2 a3 | e0 e1 e2 e3        a0 c0 a1 c1 | e0 g0 e1 g1        a0 b0 c0 d0 | e0 f0 g0 h0
//   b0 b1 b2 b3 | f0 f1 f2 f3   =>   a2 c2 a3 c3 | e2 g2 e3 g3   =>   a1 b1 c1 d1 | e1 f1 g1 h1
//   c0 c1 c2 c3 | g0 g1 g2 g3        b0 d0 b1 d1 | f0 h0 f1 h1        a2 b2 c2 d2 | e2 f2 g2 h2
//   d0 d1 d2 d3 | h0 h1 h2 h3        b2 d2 b3 d3 | f2 h2 f3 h3        a3 b3 c3 d3 | e3 f3 g3 h3
//
// The block is padded to whole vectors of rows, and by one more strip, so the shuffles need no masks at the
// edges of a matrix. Its rows are adjacent, so one vector may write several short ones.
#pragma once

#include "backend/cpu/target.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

class TransposedBlock {
 public:
  /// `strip` must be a multiple of `strip_for(dtype)`.
  TransposedBlock(loops::Elements& elements, const Target& target, DType dtype, const Dim& rows,
                  const Dim& columns, std::int64_t strip);

  /// Returns the fewest columns that can be transposed together.
  static std::int64_t strip_for(DType dtype) { return piece_bytes / size_of(dtype); }

  void write(const Dim& row, const Dim& column, kernel::Val value) const;
  /// Transposes `rows` rows of the strip that starts at `first_column`, for `read`. Their number is rounded
  /// up to whole vectors, and the block must have that many from `first_row` on.
  void transpose_strip(const Dim& first_column, const Dim& rows, const Dim& first_row = 0) const;
  /// `row` and `column` count from the start of the strip.
  kernel::Val read(const Dim& row, const Dim& column) const;

 private:
  static constexpr std::int64_t piece_bytes = 16;

  /// Transposes the tile at offset `from` in the block to offset `to` in the strip.
  void transpose_tile(const Dim& from, const Dim& to) const;

  kernel::Builder& code_;
  /// The lanes of a vector, and of a piece.
  int lanes_;
  int piece_;
  Dim rows_;
  Dim columns_;
  std::int64_t strip_;
  kernel::Val block_;
  kernel::Val transposed_;
};

}  // namespace ingot::cpu
