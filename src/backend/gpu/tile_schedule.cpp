// Tiled GEMM with a multistage software pipeline, for matmuls and convolutions. A convolution is an implicit
// GEMM: the contraction's index formula locates the operands' elements, so no im2col or padded copy is made.
//
//   in parallel, one thread block for each batch, group and tile of the result
//     for each slice k of the reduction axis
//       start to fetch slice k of both operands into shared memory
//       multiply slice k - (stages - 1), which has arrived
//     store the sums in shared memory, and run the epilogue on them in vectors
//
// For example, with tiles of 64×64 and slices of 32, a [128, 256] × [256, 128] product takes four thread
// blocks, and each multiplies eight slices.
#include "backend/gpu/schedules.hpp"
#include "backend/gpu/tile_plan.hpp"
#include "backend/loops/summation.hpp"

namespace ingot::gpu {
namespace {

class TileSchedule {
 public:
  TileSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        product_(node_),
        plan_(plan_tiles(target, node_)),
        thread_block_(elements_, target, TilePlan::threads, plan_.shared_bytes()) {}

  loops::Kernel build() && {
    const Shape tiles{product_.groups, ceil_divide(product(product_.rows), plan_.tiling.rows),
                      ceil_divide(product_.columns, plan_.tiling.columns)};
    code_.parallel(joined(product_.batch, tiles), [&](const Index& task) {
      const std::size_t axes = product_.batch.size();
      batch_ = part(task, 0, axes);
      group_ = task[axes];
      tile_ = {product_.rows,
               {product_.columns},
               task[axes + 1] * plan_.tiling.rows,
               task[axes + 2] * plan_.tiling.columns};
      finish(multiply());
    });
    return std::move(elements_).finish();
  }

 private:
  Index result_index(const Index& rows, const Dim& column) const {
    return joined(joined(batch_, rows), {group_ * product_.columns + column});
  }

  SharedMatrix left(const Dim& slice) const {
    return thread_block_.matrix(plan_.left(), slice % plan_.stages * plan_.stage_bytes());
  }
  SharedMatrix right(const Dim& slice) const {
    return thread_block_.matrix(plan_.right(),
                                slice % plan_.stages * plan_.stage_bytes() + plan_.left().bytes());
  }

  void fetch(const Dim& slice) {
    const auto summand = [&](const Index& rows, const Dim& column, const Index& point) {
      return node_.as<ops::Contraction>()->summand(result_index(rows, column), point, node_.operand_types());
    };
    const Dim step = slice * plan_.steps;
    thread_block_.fetch(left(slice), {tile_.rows, product_.depth, tile_.first_row, step},
                        [&](const TilePosition& position) {
                          const auto [factors, conditions] = summand(position.rows, 0, position.columns);
                          return FetchSource{node_.operand(0), factors[0], conditions};
                        });
    // Only the first operand has padding.
    thread_block_.fetch(
        right(slice), {product_.depth, tile_.columns, step, tile_.first_column},
        [&](const TilePosition& position) {
          return FetchSource{
              node_.operand(1),
              summand(Index(tile_.rows.size()), position.columns[0], position.rows).factors[1]};
        });
  }

  /// Emits the main loop. One barrier in each iteration ensures both that the slice to multiply has arrived
  /// and that the slice to replace has been read. The last iterations fetch zeros, which nothing reads.
  TileSums multiply() {
    TileSums sums(thread_block_, plan_.cores, plan_.tiling);
    const Dim slices = ceil_divide(product(product_.depth), plan_.steps);
    const kernel::Summation summation =
        loops::summation_for(node_, code_, sums.accumulators(), product(product_.depth));
    const std::int64_t ahead = plan_.stages - 1;
    code_.loop(slices + ahead, [&](const Dim& iteration) {
      thread_block_.wait_group(ahead - 1);
      fetch(iteration);
      code_.when(code_.all_nonnegative({iteration - ahead}), [&] {
        const Dim slice = thread_block_.below(iteration - ahead, slices);
        summation.reserve(plan_.steps / plan_.tiling.parts);
        sums.add_product(left(slice), right(slice));
      });
      thread_block_.commit_group();
    });
    summation.finish();
    return sums;
  }

  /// Adds up the split-K partial sums through shared memory, runs the epilogue, and stores the tile.
  void finish(const TileSums& sums) {
    const Tiling& tiling = plan_.tiling;
    const SharedMatrix parts = thread_block_.matrix(plan_.sums(), 0);
    code_.barrier();
    sums.store(parts);
    code_.barrier();
    const TileShape results{elements_.group().result()->dtype(), tiling.rows, tiling.columns};
    thread_block_.for_each_vector(results, tile_, [&](const TilePosition& position) {
      Val sum = parts.at(position.row, position.column);
      for (std::int64_t i = 1; i < tiling.parts; ++i)
        sum = sum + parts.at(i * tiling.rows + position.row, position.column);
      elements_.pin(node_.result(), sum);
      elements_.store(result_index(position.rows, position.columns[0]));
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  loops::Product product_;
  TilePlan plan_;
  ThreadBlock thread_block_;
  // The coordinates of the current task.
  Index batch_;
  Dim group_;
  TileOrigin tile_;
};

}  // namespace

std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target) {
  const auto* contraction = group.anchors().front()->as<ops::Contraction>();
  if (contraction == nullptr || contraction->widens) return std::nullopt;
  // A tile of a few rows or columns would multiply mostly zeros. The kernel variant for several rows
  // (loops/variants.hpp) is tiled even if few rows are typical, since it also serves every larger row count.
  constexpr std::int64_t fewest = 4;
  const loops::Product sizes(*group.anchors().front());
  const bool has_few_rows = estimate(product(sizes.rows)) < fewest && group.runs().rows.low <= 1;
  if (has_few_rows || estimate(sizes.columns) < fewest || product(sizes.depth) == 0) return std::nullopt;
  return TileSchedule(group, target).build();
}

}  // namespace ingot::gpu
