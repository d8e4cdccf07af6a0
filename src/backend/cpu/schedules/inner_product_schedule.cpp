// A matrix product of few columns as inner products, in the dot form of GEMV. Both operands are contiguous
// along the depth, so the vectors lie along it, and no lane is wasted however few the columns are:
//
//   in parallel, for each batch and block of rows
//     for each few columns
//       for each few rows of the block
//         for each vector of the depth:  sums[row, column] += A[row] * B[column], lane by lane
//         add up the lanes of each sum
//       run the epilogue, with its vectors along the rows
//
// The rows that are read together are far apart, so that each continues a long sequential stream. For
// example, a block of 64 rows is read as rows 0, 16, 32 and 48, then as rows 1, 17, 33 and 49, and so on.
#include <bit>

#include "backend/cpu/product.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/loops/summation.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::cpu {
namespace {

class InnerProductSchedule {
 public:
  InnerProductSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        product_(node_),
        lanes_(target.lanes(product_.dtype)),
        rows_(product(product_.rows)),
        block_rows_(rows_in_block(target)),
        // Each column takes a register for each stream's sum and one for itself, and A takes one more.
        column_tiles_(product_.columns, (target.vector_registers - 1) / (streams + 1)),
        sums_(elements_.scratch(product_.dtype, column_tiles_.tallest() * block_rows_)) {}

  loops::Kernel build() && {
    code_.parallel(joined(product_.batch, {ceil_divide(rows_, block_rows_)}), [&](const Index& task) {
      const Dim first = task.back() * block_rows_;
      const Dim count = rows_ % block_rows_ == 0 ? block_rows_ : min(rows_ - first, block_rows_);
      const Block block{part(task, 0, product_.batch.size()), {first, as_symbol(code_, count, block_rows_)}};
      code_.loop(column_tiles_.count(), [&](const Dim& tile) {
        column_tiles_.dispatch(code_, tile,
                               [&](const Dim& column, int width) { multiply(block, column, width); });
        finish(block, column_tiles_[tile]);
      });
    });
    return std::move(elements_).finish();
  }

 private:
  /// The number of rows that are read together.
  static constexpr int streams = 4;

  struct Block {
    Index batch;
    LoopRange rows;
  };

  /// Returns the rows of a block, which should stay in cache from one tile of columns to the next.
  std::int64_t rows_in_block(const Target& target) const {
    const std::int64_t row_bytes = typical(product_.depth.front()) * size_of(node_.operand(0)->dtype());
    const auto rows =
        static_cast<std::uint64_t>(std::clamp<std::int64_t>(target.level2_bytes / 4 / row_bytes, 16, 64));
    return static_cast<std::int64_t>(std::bit_floor(rows));
  }

  Index index_of(const Block& block, const Dim& row, const Dim& column) const {
    return joined(joined(block.batch, unflatten(block.rows.first + row, product_.rows)), {column});
  }

  /// Leaves the block's inner products with `width` columns in `sums_`.
  void multiply(const Block& block, const Dim& first_column, int width) {
    const Dim& depth = product_.depth.front();
    const Dim spacing = ceil_divide(block.rows.count, streams);
    code_.loop(spacing, [&](const Dim& first_row) {
      // Past the end, the last row is computed again, from cache.
      const auto rows = mapped(count_from(0, streams), [&](std::int64_t stream) {
        return as_symbol(code_, min(first_row + stream * spacing, block.rows.count - 1), block_rows_ - 1);
      });
      const auto sums = mapped(count_from(0, std::int64_t{streams} * width),
                               [&](std::int64_t) { return elements_.accumulator(node_, lanes_); });
      const kernel::Summation summation =
          loops::summation_for(node_, code_, sums, ceil_divide(depth, lanes_));
      summation.vector_loop(depth, lanes_, [&](const Dim& step) {
        for (std::size_t i = 0; i < sums.size(); ++i) {
          const Index index = index_of(block, rows[i / width], first_column + static_cast<int>(i % width));
          const Val before = sums[i].get();
          elements_.accumulate(node_, node_.as<ops::MatMul>()->summand(index, {step}, node_.operand_types()),
                               sums[i]);
          sums[i].set(code_.in_active_lanes(sums[i].get(), before));
        }
      });
      for (std::size_t i = 0; i < sums.size(); ++i) {
        code_.store(sums_, static_cast<int>(i % width) * block_rows_ + rows[i / width],
                    fold_lanes(summation.result(i), std::plus()));
      }
    });
  }

  void finish(const Block& block, const LoopRange& columns) {
    code_.loop(columns.count, [&](const Dim& i) {
      const Dim column = as_symbol(code_, columns.first + i, product_.columns - 1);
      code_.vector_loop(block.rows.count, lanes_, [&](const Dim& row) {
        elements_.pin(node_.result(), code_.load(sums_, i * block_rows_ + row));
        elements_.store(index_of(block, row, column));
      });
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  loops::Product product_;
  int lanes_;
  Dim rows_;
  std::int64_t block_rows_;
  /// The columns are split into tiles as a register tile's rows are.
  RowTiles column_tiles_;
  /// The sums of a block and a tile, as [columns, rows].
  Val sums_;
};

}  // namespace

std::optional<loops::Kernel> schedule_inner_products(const loops::Group& group, const Target& target) {
  const graph::Node& node = *group.anchors().front();
  if (node.as<ops::MatMul>() == nullptr || !has_plain_steps(node)) return std::nullopt;
  const graph::Node* weights = node.operand(1)->producer();
  if (weights == nullptr || weights->as<ops::Unpack>() == nullptr || panel_width(*weights) != 1)
    return std::nullopt;
  return InnerProductSchedule(group, target).build();
}

}  // namespace ingot::cpu
