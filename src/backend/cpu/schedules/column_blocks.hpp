// What the schedules that sweep along rows share: each task takes a block of columns, and keeps its sums in
// cache.
#pragma once

#include "backend/cpu/schedules/register_tile.hpp"
#include "ir/kernel/summation.hpp"

namespace ingot::cpu {

/// Divides columns into blocks of whole vectors. Long sweeps are faster, so blocks are shorter than their
/// limit only where that keeps all workers busy.
class ColumnBlocks {
 public:
  /// The kernel has `other_tasks` tasks for each block.
  ColumnBlocks(const Dim& columns, int width, std::int64_t most_vectors, const Dim& other_tasks)
      : columns_(columns), width_(width), vectors_(ceil_divide(columns, width)) {
    const Dim fewest = max(ceil_divide(vectors_, most_vectors), 1);
    count_ = fewest * count_shares(other_tasks * fewest, vectors_ / fewest);
  }

  const Dim& count() const { return count_; }

  LoopRange columns_of(kernel::Builder& code, const Dim& block) const {
    const LoopRange own = share_of(code, vectors_, count_, block);
    const Dim first = own.first * width_;
    const Dim whole = own.count * width_;
    return {first, columns_ % width_ == 0 ? whole : as_symbol(code, min(whole, columns_ - first), columns_)};
  }

 private:
  Dim columns_;
  int width_;
  Dim vectors_;
  Dim count_;
};

/// Adds a sum in memory to its total by TwoSum, and leaves the rounding error as the start of the next sum.
inline void carry_sum(kernel::Builder& code, Val totals, Val sums, const Dim& offset) {
  const Val total = code.load(totals, offset);
  const auto [sum, error] = kernel::two_sum(total, code.load(sums, offset));
  code.store(totals, offset, sum);
  code.store(sums, offset, error);
}

}  // namespace ingot::cpu
