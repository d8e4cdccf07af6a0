// Decodes packed blocks into the vectors that a tile multiplies by, with one column of the product in each
// lane. The code follows from the format's fields, so no format has a kernel of its own.
#pragma once

#include "backend/cpu/blocks/block_plan.hpp"
#include "backend/loops/elements.hpp"
#include "ir/ops/blocks/block_reader.hpp"

namespace ingot::cpu {

/// Returns one of the `BlockPlan::items` of a span, for one vector of columns.
using SpanItems = FunctionRef<kernel::Val(int vector, int item)>;
using SpanBody = FunctionRef<void(const Dim& span, SpanItems items)>;

/// The weights of one slice of the depth, for the columns of one tile.
class PanelDecoder {
 public:
  /// `expert` is the index of the matrix in the operand `panels`. The columns are the `vectors` vectors from
  /// `strip * vectors` on.
  PanelDecoder(loops::Elements& elements, const BlockPlan& plan, const graph::Value* panels, Index expert,
               Dim strip, int vectors, Dim slice);

  /// Emits the loops over the slice's spans. They may also prefetch the weights that follow.
  void for_each_span(std::optional<CacheLevel> prefetching, SpanBody body) const;
  /// Prefetches one of `shares` equal parts of the next slice.
  void prefetch_share(const Dim& share, const Dim& shares) const;

 private:
  ops::BlockReader reader(int vector, const Dim& block) const;
  std::int64_t panels_in_strip() const {
    return ceil_divide(vectors_ * plan_.lanes, ops::panel_rows).value();
  }
  /// Prefetches the byte at an offset from the start of a block, in each panel of the strip.
  void prefetch(const Dim& block, const Dim& byte, CacheLevel level) const;
  void decode_block(const Dim& block, SpanBody body) const;
  /// Returns four unsigned values in each lane.
  kernel::Val unsigned_word(const ops::BlockReader& block, const Dim& number) const;
  kernel::Val integer_item(FunctionRef<kernel::Val(int word)> word, kernel::Val scale, kernel::Val offset,
                           int item) const;
  kernel::Val magic_weight(kernel::Val word, kernel::Val scale, int byte) const;
  kernel::Val float_weight(kernel::Val word, kernel::Val scale, kernel::Val offset, int byte) const;

  loops::Elements& elements_;
  kernel::Builder& code_;
  const BlockPlan& plan_;
  const graph::Value* panels_;
  Index expert_;
  Dim strip_;
  int vectors_;
  Dim slice_;
};

}  // namespace ingot::cpu
