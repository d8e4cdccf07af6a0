// A matrix product of few rows whose second operand, B, is row-major and not packed, in the axpy form of
// GEMV. A register tile would walk down the columns of B, and touch another page at every step. This schedule
// *sweeps* along a few rows of B at a time, as hardware prefetchers expect, and keeps the sums in cache:
//
//   in parallel, for each batch, block of rows and block of columns
//     for each slice of the depth
//       copy the slice's part of A
//       for each few steps of the slice
//         for each vector of columns
//           load it from those rows of B
//           for each row:  sums[row] += A[row, step] * B[step], for each of the steps
//     run the epilogue on the sums
//
// A deep product uses blocked summation (ir/kernel/summation.hpp), with the slices as its blocks.
//
// For example, with 8 steps at a time, a [1, 4096] × [4096, 4096] product makes 512 sweeps, each of which
// reads 8 rows of B as sequential streams.
#include "backend/cpu/product.hpp"
#include "backend/cpu/schedules/column_blocks.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "ir/instr/ir.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "transform/fuse/fusibility.hpp"

namespace ingot::cpu {
namespace {

class SweepSchedule {
 public:
  SweepSchedule(const loops::Group& group, const Target& target)
      : elements_(group, {instr::workers()}),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        product_(node_, target),
        lanes_(target.lanes(product_.dtype)),
        width_(surely_at_most(product_.columns, lanes_) || lanes_ == 1 ? lanes_ : 2 * lanes_),
        steps_(target.vector_registers / 4),
        row_blocks_(product(product_.rows), most_rows),
        slice_length_(std::min<std::int64_t>(target.level2_bytes / 256, longest_slice)),
        block_vectors_(vectors_in_block(target)),
        // The extra vector keeps the rows of sums from mapping to the same cache sets.
        stride_((block_vectors_ + 1) * width_),
        factors_(elements_.scratch(product_.dtype, row_blocks_.length() * slice_length_)),
        sums_(elements_.scratch(product_.dtype, row_blocks_.length() * stride_)) {
    if (product_.is_deep()) totals_ = elements_.scratch(product_.dtype, row_blocks_.length() * stride_);
  }

  loops::Kernel build() && {
    const Shape outer = joined(product_.batch, {row_blocks_.pieces()});
    const ColumnBlocks blocks(product_.columns, width_, block_vectors_, product(outer));
    code_.parallel(joined(outer, {blocks.count()}), [&](const Index& task) {
      const LoopRange columns = blocks.columns_of(code_, task.back());
      compute({part(task, 0, product_.batch.size()), row_blocks_[task.end()[-2]], columns});
    });
    return std::move(elements_).finish();
  }

 private:
  static constexpr std::int64_t most_rows = 32;
  static constexpr std::int64_t longest_slice = 256;

  struct Block {
    Index batch;
    LoopRange rows;
    LoopRange columns;
  };

  /// Returns how many vectors of columns a block may have, for its sums to stay in cache.
  std::int64_t vectors_in_block(const Target& target) const {
    const std::int64_t rows = std::min(typical(product(product_.rows)), most_rows);
    const std::int64_t columns =
        std::min<std::int64_t>(target.level2_bytes / 8 / rows / size_of(product_.dtype), 4096);
    return std::max<std::int64_t>(ceil_divide(std::min(columns, product_.columns.range().high), width_), 1);
  }

  Index index_of(const Block& block, const Dim& row, const Dim& column) const {
    return joined(joined(block.batch, unflatten(block.rows.first + row, product_.rows)),
                  {block.columns.first + column});
  }

  Val factor(std::size_t operand, const Index& index, const Dim& depth) {
    const ops::Summand summand = node_.as<ops::MatMul>()->summand(index, {depth}, node_.operand_types());
    return elements_.at(node_.operand(operand), summand.factors[operand]);
  }

  void for_each_sum(const Block& block, FunctionRef<void(const Dim& offset, const Index& index)> visit) {
    code_.loop(block.rows.count, [&](const Dim& row) {
      code_.vector_loop(block.columns.count, width_, [&](const Dim& column) {
        visit(row * stride_ + column, index_of(block, row, column));
      });
    });
  }

  void compute(const Block& block) {
    for_each_sum(block, [&](const Dim& offset, const Index&) {
      code_.store(sums_, offset, 0);
      if (totals_) code_.store(*totals_, offset, 0);
    });
    const Dim& depth = product_.depth.front();
    code_.loop(ceil_divide(depth, slice_length_), [&](const Dim& number) {
      const Dim first = number * slice_length_;
      const Dim rest = depth % slice_length_ == 0 ? slice_length_ : min(depth - first, slice_length_);
      add_slice(block, {first, as_symbol(code_, rest, min(depth, slice_length_))});
      if (totals_)
        for_each_sum(block,
                     [&](const Dim& offset, const Index&) { carry_sum(code_, *totals_, sums_, offset); });
    });
    for_each_sum(block, [&](const Dim& offset, const Index& index) {
      elements_.pin(node_.result(), code_.load(totals_.value_or(sums_), offset));
      elements_.store(index);
    });
  }

  void add_slice(const Block& block, const LoopRange& slice) {
    // The copy keeps the divisions that locate a row of A out of the inner loop.
    code_.loop(block.rows.count, [&](const Dim& row) {
      code_.vector_loop(slice.count, lanes_, [&](const Dim& step) {
        code_.store(factors_, row * slice_length_ + step,
                    factor(0, index_of(block, row, 0), slice.first + step));
      });
    });
    const Dim whole = slice.count / steps_;
    code_.loop(whole, [&](const Dim& number) { sweep(block, slice, number * steps_, steps_); });
    if (product_.depth.front() % steps_ == 0) return;
    code_.loop(slice.count % steps_, [&](const Dim& step) { sweep(block, slice, whole * steps_ + step, 1); });
  }

  /// Adds `count` steps of a slice, from `first` on, to all sums of the block.
  void sweep(const Block& block, const LoopRange& slice, const Dim& first, std::int64_t count) {
    code_.vector_loop(block.columns.count, width_, [&](const Dim& column) {
      const auto weights = mapped(count_from(0, count), [&](std::int64_t step) {
        return factor(1, index_of(block, 0, column), slice.first + first + step);
      });
      code_.loop(block.rows.count, [&](const Dim& row) {
        Val sum = code_.load(sums_, row * stride_ + column);
        for (std::int64_t step = 0; step < count; ++step)
          sum = multiply_add(code_.load(factors_, row * slice_length_ + first + step), weights[step], sum);
        code_.store(sums_, row * stride_ + column, sum);
      });
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  Product product_;
  int lanes_;
  /// The columns that a sweep takes at a time. Two registers share each broadcast of A.
  int width_;
  /// The rows of B in one sweep, which fill half of the registers.
  std::int64_t steps_;
  LoopSplit row_blocks_;
  std::int64_t slice_length_;
  std::int64_t block_vectors_;
  /// The distance between the rows of `sums_` and of `totals_`.
  std::int64_t stride_;
  Val factors_;
  Val sums_;
  std::optional<Val> totals_;
};

}  // namespace

std::optional<loops::Kernel> schedule_sweeps(const loops::Group& group, const Target& target) {
  const graph::Node& node = *group.anchors().front();
  if (node.as<ops::MatMul>() == nullptr || !has_plain_steps(node)) return std::nullopt;
  const graph::Node* weights = node.operand(1)->producer();
  if (weights != nullptr && passes::unpacks(*weights)) return std::nullopt;
  return SweepSchedule(group, target).build();
}

}  // namespace ingot::cpu
