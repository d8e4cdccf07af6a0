// Matrix products and convolutions, with a team for each tile of the result. The contraction's own index
// formula says where the operands' elements are, so a convolution needs no copy of its windows or its
// padding.
//
//   in parallel, for each batch, group and tile
//     for each piece of the depth
//       start to fetch both operands' piece to shared memory
//       multiply an earlier piece, which has arrived
//     put the sums in shared memory, and run the epilogue on them in vectors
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
        plan_(plan_tiles(target, product_)),
        team_(elements_, target, TilePlan::threads, plan_.shared_bytes()) {}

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

  SharedMatrix left(const Dim& piece) const {
    return team_.matrix(plan_.left(), piece % plan_.stages * plan_.stage_bytes());
  }
  SharedMatrix right(const Dim& piece) const {
    return team_.matrix(plan_.right(), piece % plan_.stages * plan_.stage_bytes() + plan_.left().bytes());
  }

  void fetch(const Dim& piece) {
    const auto summand = [&](const Index& rows, const Dim& column, const Index& point) {
      return node_.as<ops::Contraction>()->summand(result_index(rows, column), point, node_.operand_types());
    };
    const Dim step = piece * plan_.steps;
    team_.fetch(left(piece), {tile_.rows, product_.depth, tile_.first_row, step}, [&](const Spot& spot) {
      const auto [factors, conditions] = summand(spot.rows, 0, spot.columns);
      return Source{node_.operand(0), factors[0], conditions};
    });
    // Only the first operand has padding.
    team_.fetch(right(piece), {product_.depth, tile_.columns, step, tile_.first_column},
                [&](const Spot& spot) {
                  return Source{node_.operand(1),
                                summand(Index(tile_.rows.size()), spot.columns[0], spot.rows).factors[1]};
                });
  }

  /// One barrier a turn serves twice: the piece to multiply has arrived, and the one to replace has been
  /// read. The last turns fetch zeros, which nothing reads.
  TileSums multiply() {
    TileSums sums(team_, plan_.cores, plan_.tiling);
    const Dim pieces = ceil_divide(product(product_.depth), plan_.steps);
    const kernel::Summation summation =
        loops::summation_for(node_, code_, sums.accumulators(), product(product_.depth));
    const std::int64_t ahead = plan_.stages - 1;
    code_.loop(pieces + ahead, [&](const Dim& turn) {
      team_.await(ahead - 1);
      fetch(turn);
      code_.when(code_.all_nonnegative({turn - ahead}), [&] {
        const Dim piece = team_.below(turn - ahead, pieces);
        summation.reserve(plan_.steps / plan_.tiling.parts);
        sums.add_product(left(piece), right(piece));
      });
      team_.end_batch();
    });
    summation.finish();
    return sums;
  }

  void finish(const TileSums& sums) {
    const Tiling& tiling = plan_.tiling;
    const SharedMatrix parts = team_.matrix(plan_.sums(), 0);
    code_.barrier();
    sums.store(parts);
    code_.barrier();
    const Block results{elements_.group().result()->dtype(), tiling.rows, tiling.columns};
    team_.for_each_vector(results, tile_, [&](const Spot& spot) {
      Val sum = parts.at(spot.row, spot.column);
      for (std::int64_t i = 1; i < tiling.parts; ++i)
        sum = sum + parts.at(i * tiling.rows + spot.row, spot.column);
      elements_.pin(node_.result(), sum);
      elements_.store(result_index(spot.rows, spot.columns[0]));
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  loops::Product product_;
  TilePlan plan_;
  ThreadBlock team_;
  // The task.
  Index batch_;
  Dim group_;
  Frame tile_;
};

}  // namespace

std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target) {
  const auto* contraction = group.anchors().front()->as<ops::Contraction>();
  if (contraction == nullptr || contraction->widens) return std::nullopt;
  // A tile of a few rows or columns would multiply mostly zeros.
  constexpr std::int64_t fewest = 4;
  const loops::Product sizes(*group.anchors().front());
  if (std::min(estimate(product(sizes.rows)), estimate(sizes.columns)) < fewest || product(sizes.depth) == 0)
    return std::nullopt;
  return TileSchedule(group, target).build();
}

}  // namespace ingot::gpu
