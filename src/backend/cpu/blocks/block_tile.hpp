// The register tile of a product with block weights.
//
// With integers, a span of 32 elements takes eight dot products and two multiply-adds for each row and
// vector:
//
//   sum    = seed + Σ value · x        in i32, where the seed also takes away zero · Σ x
//   total += (sum - float_seed) · weight scale · x scale     (+ weight offset · Σ x)
//
// The sum is exact, and the float operations of an output do not depend on the tile's shape. So every variant
// of the kernel gives the same bits.
#pragma once

#include "backend/cpu/blocks/panel_decoder.hpp"
#include "backend/cpu/blocks/staged_rows.hpp"

namespace ingot::cpu {

class BlockTile {
 public:
  /// Starts the totals from `initial(row, vector)`.
  BlockTile(kernel::Builder& code, const BlockPlan& plan, BlockTileShape shape,
            FunctionRef<kernel::Val(int row, int vector)> initial);

  /// Adds the products of one span. `first` is that span of the tile's first row.
  void add(const StagedRows& rows, const StagedRows::Place& first, SpanItems weights) const;
  kernel::Val total(int row, int vector) const { return totals_[(row * shape_.vectors) + vector].get(); }

 private:
  std::vector<kernel::Val> item_of_each(SpanItems weights, int item) const;
  /// Returns the seeded sums of a span, row by row.
  std::vector<kernel::Val> integer_sums(const StagedRows& rows, const std::vector<StagedRows::Place>& places,
                                        SpanItems weights) const;
  kernel::Val dot_words(kernel::Val weights, kernel::Val activations, kernel::Val sums) const;

  kernel::Builder& code_;
  const BlockPlan& plan_;
  BlockTileShape shape_;
  std::vector<kernel::Variable> totals_;
};

}  // namespace ingot::cpu
