// An outer reduction of long rows, by loop interchange. The generic schedule walks down the columns, and so
// uses a cache line or two of each row at a time. This schedule reads a few rows at a time in memory order,
// as hardware prefetchers expect, and keeps the accumulators in cache. For the column sums of a matrix:
//
//   in parallel, for each block of columns
//     for each block of rows
//       for each 4 rows from k on
//         vector for j:  sums[j] = sums[j] + x[k, j] + x[k + 1, j] + x[k + 2, j] + x[k + 3, j]
//       vector for j:  (totals[j], sums[j]) = two_sum(totals[j], sums[j])
//     vector for j:  y[j] = totals[j]
//
// The blocks of rows are those of blocked summation (ir/kernel/summation.hpp). Each column takes its terms in
// order, so the result does not depend on how the columns are shared among threads.
#include "backend/cpu/schedules/column_blocks.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "ir/instr/ir.hpp"
#include "ir/kernel/summation.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::cpu {
namespace {

class ColumnSchedule {
 public:
  /// The columns are the result's axes from `first_axis` on, flattened.
  ColumnSchedule(const loops::Group& group, std::size_t first_axis, int width)
      : elements_(group, {instr::workers()}),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        reduction_(*node_.as<ops::Reduce>()),
        domain_(reduction_.domain(node_.operand_types())),
        outer_(part(node_.result()->shape(), 0, first_axis)),
        inner_(part(node_.result()->shape(), first_axis, node_.result()->shape().size())),
        width_(width),
        block_vectors_(ceil_divide(std::min(product(inner_).range().high, most_columns), width)) {}

  loops::Kernel build() && {
    const ColumnBlocks blocks(product(inner_), width_, block_vectors_, product(outer_));
    code_.parallel(joined(outer_, {blocks.count()}), [&](const Index& task) {
      const Block block{part(task, 0, outer_.size()), blocks.columns_of(code_, task.back())};
      const std::int64_t rows = product(domain_).constant().value_or(most_rows_at_once + 1);
      rows <= most_rows_at_once ? reduce_at_once(block, rows) : reduce_in_sweeps(block);
    });
    return std::move(elements_).finish();
  }

 private:
  static constexpr std::int64_t most_columns = 2048;
  static constexpr std::int64_t rows_in_sweep = 4;
  /// Up to this many rows take a single sweep, and need no accumulators in memory.
  static constexpr std::int64_t most_rows_at_once = 8;

  struct Block {
    Index outer;
    LoopRange columns;
  };

  Index index_of(const Block& block, const Dim& column) const {
    return joined(block.outer, unflatten(block.columns.first + column, inner_));
  }

  void for_each_column(const Block& block, kernel::Builder::LoopBody body) {
    code_.vector_loop(block.columns.count, width_, body);
  }

  void store(const Block& block, const Dim& column, Val reduced) {
    elements_.pin(node_.result(), reduced);
    elements_.store(index_of(block, column));
  }

  /// Combines `count` rows from `first` on. Each column's accumulator comes from `start`, and goes to
  /// `finish`.
  void sweep(const Block& block, const Dim& first, std::int64_t count,
             FunctionRef<Val(const Dim& column)> start, FunctionRef<void(const Dim& column, Val)> finish) {
    const auto summands = [&](const Dim& column) {
      return mapped(count_from(0, count), [&](std::int64_t row) {
        return reduction_.summand(index_of(block, column), unflatten(first + row, domain_),
                                  node_.operand_types());
      });
    };
    // Asking for the first column here hoists the loads that all columns share, such as a row's weight or its
    // position in a gather. The others are dead code.
    for (const ops::Summand& summand : summands(0)) elements_.at(node_.operand(0), summand.factors[0]);
    for_each_column(block, [&](const Dim& column) {
      const kernel::Variable total = code_.variable(start(column));
      for (const ops::Summand& summand : summands(column)) elements_.accumulate(node_, summand, total);
      finish(column, total.get());
    });
  }

  Val identity() { return elements_.accumulator(node_, width_).get(); }

  void reduce_at_once(const Block& block, std::int64_t rows) {
    sweep(
        block, 0, rows, [&](const Dim&) { return identity(); },
        [&](const Dim& column, Val reduced) { store(block, column, reduced); });
  }

  /// Combines a range of rows with the accumulators in `sums`.
  void add_rows(const Block& block, const LoopRange& rows, Val sums) {
    const auto add = [&](const Dim& offset, std::int64_t count) {
      sweep(
          block, as_symbol(code_, rows.first + offset, product(domain_) - count), count,
          [&](const Dim& column) { return code_.load(sums, column); },
          [&](const Dim& column, Val sum) { code_.store(sums, column, sum); });
    };
    const Dim whole = rows.count / rows_in_sweep;
    if (!surely_at_most(product(domain_), rows_in_sweep - 1))
      code_.loop(whole, [&](const Dim& number) { add(number * rows_in_sweep, rows_in_sweep); });
    if (product(domain_) % rows_in_sweep == 0) return;
    code_.loop(rows.count % rows_in_sweep, [&](const Dim& row) { add(whole * rows_in_sweep + row, 1); });
  }

  /// Adds all rows by blocked summation, and returns the address of the totals.
  Val add_in_blocks(const Block& block, Val sums) {
    constexpr std::int64_t length = kernel::reduction_blocks.block;
    static_assert(length % rows_in_sweep == 0);
    const Dim rows = product(domain_);
    const Val totals = elements_.scratch(sums.dtype(), block_vectors_ * width_);
    for_each_column(block, [&](const Dim& column) { code_.store(totals, column, 0); });
    code_.loop(ceil_divide(rows, length), [&](const Dim& number) {
      const Dim first = number * length;
      add_rows(block, {first, as_symbol(code_, min(rows - first, length), length)}, sums);
      for_each_column(block, [&](const Dim& column) { carry_sum(code_, totals, sums, column); });
    });
    return totals;
  }

  void reduce_in_sweeps(const Block& block) {
    const Dim rows = product(domain_);
    const DType dtype = arithmetic_dtype(node_.result()->dtype());
    Val reduced = elements_.scratch(dtype, block_vectors_ * width_);
    for_each_column(block, [&](const Dim& column) { code_.store(reduced, column, identity()); });
    if (&reduction_.how == &ops::summing && is_float(dtype) && kernel::reduction_blocks.apply_to(rows)) {
      reduced = add_in_blocks(block, reduced);
    } else {
      add_rows(block, {0, rows}, reduced);
    }
    for_each_column(block, [&](const Dim& column) { store(block, column, code_.load(reduced, column)); });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  const ops::Reduce& reduction_;
  Shape domain_;
  Shape outer_;
  Shape inner_;
  int width_;
  std::int64_t block_vectors_;
};

}  // namespace

std::optional<loops::Kernel> schedule_columns(const loops::Group& group, int width) {
  // The generic schedule reads fewer rows, or shorter ones, nearly in memory order.
  constexpr std::int64_t fewest_rows = 5;
  constexpr std::int64_t fewest_vectors = 4;
  constexpr std::int64_t long_sweep = 512;
  const graph::Node& node = *group.anchors().front();
  const auto& reduction = *node.as<ops::Reduce>();
  const Shape& shape = node.result()->shape();
  if (surely_at_most(product(reduction.domain(node.operand_types())), fewest_rows - 1) || contains(shape, 0))
    return std::nullopt;
  // The columns take as few axes as make a long sweep, since an address may have to divide to tell them
  // apart.
  const auto after_reduced = static_cast<std::size_t>(reduction.axes.back()) + 1;
  for (std::size_t first_axis = shape.size(); first_axis-- > after_reduced;) {
    const std::int64_t columns = estimate(product(part(shape, first_axis, shape.size())));
    if (columns < (first_axis > after_reduced ? long_sweep : fewest_vectors * width)) continue;
    loops::Kernel kernel = ColumnSchedule(group, first_axis, width).build();
    if (kernel.scattered_accesses == 0) return kernel;
    break;
  }
  return std::nullopt;
}

}  // namespace ingot::cpu
