// Blocked compensated summation (a blocked form of Kahan's), from which every long sum of floats is built.
//
// The terms of a block are added to a plain accumulator, so the inner loop is the one that a short sum has.
// Between blocks, the accumulator is *carried* into a total, and what that addition loses to rounding becomes
// the start of the next block:
//
//   for each block
//     (total, accumulator) = two_sum(total, accumulator)
//     for each term of the block
//       accumulator += term
//   sum = total + accumulator
//
// A carry is exact, so the whole sum has the relative error of one block, whatever its length. Unlike
// pairwise summation, this needs no stack, and so it suits a length that is known only at run time.
#pragma once

#include "ir/kernel/builder.hpp"
#include "ir/kernel/floats.hpp"

namespace ingot::kernel {

/// Returns the rounded sum and its error, like `extended_sum`. A sum that is not finite has the error 0.
DoubleDouble two_sum(Val left, Val right);

/// Says which sums are cut into blocks, and how many terms a block has.
struct SumBlocks {
  std::int64_t longest_plain_sum;
  std::int64_t block;

  bool apply_to(const Dim& terms) const { return !surely_at_most(terms, longest_plain_sum); }
};

inline constexpr SumBlocks reduction_blocks{.longest_plain_sum = 128, .block = 64};
/// A product's accumulators fill the registers, so a carry costs a trip through memory and must be rare.
inline constexpr SumBlocks product_blocks{.longest_plain_sum = 8192, .block = 1024};

/// The loops of one sum, or of several that advance together. The caller's loop body adds to the
/// accumulators.
class Summation {
 public:
  /// Constructs plain loops that never carry, for maxima, products and integers, which need no compensation.
  Summation(Builder& code, std::vector<Variable> accumulators);
  /// Constructs a sum of at most `terms` terms for each accumulator. A provably short sum never carries.
  Summation(Builder& code, std::vector<Variable> accumulators, const Dim& terms, SumBlocks blocks);

  /// These mirror the builder's loops. Each iteration must add one term.
  void loop(const Dim& extent, Builder::LoopBody body) const;
  void nest(const Shape& extents, FunctionRef<void(const Index&)> body) const;
  void vector_loop(const Dim& extent, int width, Builder::LoopBody body) const;
  /// Announces the next `terms` terms, for a caller that emits its own loops. If they would overfill the
  /// block, the accumulators are carried and a new block starts.
  void reserve(const Dim& terms) const;

  /// Returns the running sum of one accumulator's terms.
  Val result(std::size_t number = 0) const;
  /// Ends the summation, and leaves each result in its accumulator.
  void finish() const;

 private:
  Builder& code_;
  std::vector<Variable> accumulators_;
  std::vector<Variable> totals_;
  std::int64_t block_ = 0;
  /// The number of terms in the current block. A sum that never carries has no such count.
  std::optional<Variable> filled_;
};

}  // namespace ingot::kernel
