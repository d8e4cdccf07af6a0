#include "backend/cpu/movement/transposed_block.hpp"

#include <numeric>

namespace ingot::cpu {
namespace {

using kernel::Val;

/// Joins a power of two of vectors into one.
Val concatenated(const std::vector<Val>& pieces) {
  if (pieces.size() == 1) return pieces.front();
  std::vector<int> picks(pieces.size() * pieces.front().lanes());
  std::iota(picks.begin(), picks.end(), 0);
  const std::size_t half = pieces.size() / 2;
  return kernel::permute(
      {concatenated(part(pieces, 0, half)), concatenated(part(pieces, half, pieces.size()))}, picks);
}

/// Interleaves half of each piece of two vectors, from its lane `first`, like x86's unpack and Arm's zip.
Val zipped(Val even, Val odd, int piece, int first) {
  const int lanes = even.lanes();
  std::vector<int> picks(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    picks[lane] = (lane % 2 * lanes) + (lane / piece * piece) + first + (lane % piece / 2);
  return kernel::permute({even, odd}, picks);
}

/// Returns a pointer through which elements move as bits.
Val to_bits(Val pointer) {
  return pointer.builder().as_pointer(pointer, integer_dtype(traits(pointer.dtype()).bytes, false));
}

}  // namespace

TransposedBlock::TransposedBlock(loops::Elements& elements, const Target& target, DType dtype,
                                 const Dim& rows, const Dim& columns, std::int64_t strip)
    : code_(elements.code()),
      lanes_(target.vector_bytes / static_cast<int>(size_of(dtype))),
      piece_(static_cast<int>(strip_for(dtype))),
      rows_(round_up(rows, lanes_)),
      columns_(columns),
      strip_(strip),
      block_(elements.scratch(dtype, rows_ * columns_ + strip)),
      transposed_(elements.scratch(dtype, strip_ * rows_)) {}

void TransposedBlock::write(const Dim& row, const Dim& column, Val value) const {
  code_.store(block_, row * columns_ + column, value);
}

Val TransposedBlock::read(const Dim& row, const Dim& column) const {
  return code_.load(transposed_, column * rows_ + row);
}

void TransposedBlock::transpose_strip(const Dim& first_column, const Dim& rows, const Dim& first_row) const {
  code_.nest({strip_ / piece_, ceil_divide(rows, lanes_)}, [&](const Index& tile) {
    const Dim row = tile[1] * lanes_;
    const Dim column = tile[0] * piece_;
    transpose_tile((first_row + row) * columns_ + first_column + column, column * rows_ + row);
  });
}

void TransposedBlock::transpose_tile(const Dim& from, const Dim& to) const {
  std::vector<Val> vectors;
  code_.lanes(piece_, [&](const Dim& lane) {
    for (int vector = 0; vector < piece_; ++vector) {
      std::vector<Val> pieces;
      for (int row = vector; row < lanes_; row += piece_)
        pieces.push_back(code_.load(to_bits(block_), from + row * columns_ + lane));
      vectors.push_back(concatenated(pieces));
    }
  });
  const int half = piece_ / 2;
  for (int done = 1; done < piece_; done *= 2) {
    std::vector<Val> shuffled;
    for (int vector = 0; vector < half; ++vector) {
      for (const int first : {0, half})
        shuffled.push_back(zipped(vectors[vector], vectors[vector + half], piece_, first));
    }
    vectors = std::move(shuffled);
  }
  code_.lanes(lanes_, [&](const Dim& lane) {
    for (int vector = 0; vector < piece_; ++vector)
      code_.store(to_bits(transposed_), to + vector * rows_ + lane, vectors[vector]);
  });
}

}  // namespace ingot::cpu
