// The register tile of a product with block weights.
//
// With integers, a span of 32 elements takes eight dot products and two multiply-adds for each row and
// vector:
//
//   sum    = seed + Σ value · x        in i32, where the seed also takes away zero · Σ x
//   total += ((sum - float_seed) · weight scale + weight offset · Σ x) · x scale
//
// The sum is exact, and the float operations of an output do not depend on the tile's shape. So every variant
// of the kernel gives the same bits.
#pragma once

#include "backend/cpu/blocks/panel_decoder.hpp"
#include "backend/cpu/blocks/staged_rows.hpp"

namespace ingot::cpu {

class BlockTile {
 public:
  /// The totals are in `memory`, row by row from `start` on. Those of the first slice start from zero.
  BlockTile(kernel::Builder& code, const BlockPlan& plan, const BlockVariant& variant, kernel::Val memory,
            Dim start, const Dim& slice);

  /// Adds the products of one span. `first` is that span of the tile's first row.
  void add(const StagedRows& rows, const StagedRows::Place& first, SpanItems weights) const;
  /// Writes the totals that are in registers back to memory.
  void finish() const;

 private:
  int cells() const { return shape_.rows * shape_.vectors; }
  Dim offset_of(std::int64_t cell) const { return start_ + (cell * plan_.lanes); }
  std::vector<kernel::Val> item_of_each(SpanItems weights, int item) const;
  /// Returns the seeded sums of a span, row by row.
  std::vector<kernel::Val> integer_sums(const StagedRows& rows, const std::vector<StagedRows::Place>& places,
                                        SpanItems weights) const;
  kernel::Val dot_words(kernel::Val weights, kernel::Val activations, kernel::Val sums) const;

  kernel::Builder& code_;
  const BlockPlan& plan_;
  BlockTileShape shape_;
  kernel::Val memory_;
  Dim start_;
  /// The first totals, as many as there are registers for. The others are updated in memory.
  std::vector<kernel::Variable> totals_;
};

}  // namespace ingot::cpu
