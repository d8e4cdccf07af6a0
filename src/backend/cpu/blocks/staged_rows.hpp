// The activations of a product with block weights, copied to scratch memory in the order in which its tiles
// read them (the packing of A, in Goto's terms): slice by slice, and within a slice row by row. The copy also
// gathers an expert's rows, pads the depth with zeros, and turns block sums into the terms that the weights'
// format needs.
#pragma once

#include "backend/cpu/blocks/block_plan.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

class StagedRows {
 public:
  /// Allocates room for `capacity` rows of the operand `source`.
  StagedRows(loops::Elements& elements, const BlockPlan& plan, const graph::Value* source,
             const Dim& capacity);

  /// Copies the source's row at `index` to position `row`.
  void stage(const Dim& row, const Index& index) const;

  /// One span of one staged row.
  struct Place {
    Dim slice;
    Dim row;
    Dim span;
  };
  /// Returns the factor of a span's operand `number`, in all lanes: an f32, or an i32 of four integers.
  kernel::Val operand(const Place& place, int number) const;
  /// Returns the i32 from which a dot product starts: `integer_seed`, less the zero point's share of the sum.
  kernel::Val seed(const Place& place) const;
  kernel::Val scale(const Place& place) const;
  /// Returns the sum of the span's integers, as an f32, which multiplies the weights' offset.
  kernel::Val sum(const Place& place) const;

 private:
  void stage_integers(const Dim& slice, const Dim& row, const Index& index) const;
  /// Writes one part of a row's slice. The whole row has a word for each `elements` of the depth, which is
  /// `word(position)` within the depth and `padding` beyond.
  void fill(const Dim& slice, const Dim& start, std::int64_t elements,
            FunctionRef<kernel::Val(const Dim&)> word, std::int32_t padding = 0) const;
  Dim start_of(const Dim& slice, const Dim& row) const { return (slice * capacity_ + row) * stride_; }
  kernel::Val load(const Place& place, const Dim& word, DType dtype) const;

  loops::Elements& elements_;
  kernel::Builder& code_;
  const BlockPlan& plan_;
  const graph::Value* source_;
  Dim capacity_;
  int zero_;
  /// The offsets, in words, of the parts of a row's slice. The planes of operands come first.
  std::int64_t plane_;
  std::int64_t scales_;
  std::int64_t seeds_;
  std::int64_t sums_;
  std::int64_t stride_;
  kernel::Val memory_;
};

}  // namespace ingot::cpu
