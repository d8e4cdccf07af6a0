// Stores the result of a product, a convolution or a pool, one block at a time. Their vectors run along the
// columns, or channels. If the epilogue transposes those away from the last axis, each lane would go to
// another cache line. So the block is staged in cache, and leaves it by a blocked transposition. For
// y = transpose(relu(matmul(x, w))) + z:
//
//   for i, vector for j:  block[i, j] = relu(sums[i, j])
//   for each strip of j
//     transpose the strip with shuffles
//     for j, vector for i:  y[j, i] = strip[j, i] + z[j, i]
//
// Any other result is stored as it is computed.
#pragma once

#include "backend/cpu/movement/transposed_block.hpp"
#include "backend/cpu/schedules/register_tile.hpp"

namespace ingot::cpu {

class BlockStore {
 public:
  /// Some rows and columns of the group's root, at the indices that start with `outer`. Rows are numbered
  /// along the axes between those and the last.
  struct Block {
    Index outer;
    LoopRange rows;
    LoopRange columns;
  };

  /// No block may have more than `rows` rows and `columns` columns, and each has `outer_axes` outer indices.
  BlockStore(loops::Elements& elements, const Target& target, std::size_t outer_axes, const Dim& rows,
             const Dim& columns);

  /// Takes the element at `index`, once the anchor's value is pinned.
  void put(const Block& block, const Index& index) const;
  /// Completes a block, all of whose elements have been put.
  void flush(const Block& block) const;

 private:
  /// Returns the offset in the result of the root's element at `index`.
  Dim destination(Index index) const;
  Index index_of(const Index& outer, const Dim& run, const Dim& step, const Dim& column) const;
  bool find_runs(std::size_t outer_axes);
  void store_run(const Block& block, const Dim& run) const;

  loops::Elements& elements_;
  kernel::Builder& code_;
  const Target& target_;
  const graph::Value* root_;
  /// The axes of the rows. The last ones are a *run*, along which a transposed result is contiguous.
  Shape runs_;
  Shape run_;
  std::optional<TransposedBlock> staged_;
};

}  // namespace ingot::cpu
