// Matrix products and convolutions, with a team for each square tile of the result. The contraction's own
// index formula says where the operands' elements are, so a convolution needs no copy of its windows or its
// padding.
//
//   in parallel, for each batch, group and tile
//     for each piece of the depth
//       together, copy the tile's piece of both operands to shared memory
//       each thread adds their products to its own few sums, in registers
//     each thread runs the epilogue on its sums
#include "gpu/schedules.hpp"
#include "loops/product.hpp"

namespace ingot::gpu {
namespace {

using kernel::Val;
using kernel::Variable;

/// A team is this many threads square, and a piece has as many steps.
constexpr std::int64_t side = 16;
/// A thread has this many rows and columns, `side` apart.
constexpr std::int64_t own = 4;
constexpr std::int64_t tile = side * own;
/// The extra element puts a step's neighbours in other banks of shared memory.
constexpr std::int64_t step_stride = tile + 1;

class TileSchedule {
 public:
  explicit TileSchedule(const loops::Group& group)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        product_(node_),
        rows_(product(product_.rows)),
        depth_(product(product_.depth)),
        dtype_(arithmetic_dtype(product_.dtype)),
        thread_(unflatten(code_.thread_in_team(side * side), {side, side})),
        left_(code_.shared(dtype_, side * step_stride)),
        right_(code_.shared(dtype_, side * step_stride)) {}

  loops::Kernel build() && {
    const Shape tiles{product_.groups, ceil_divide(rows_, tile), ceil_divide(product_.columns, tile)};
    code_.parallel(joined(product_.batch, tiles), [&](const Index& task) {
      task_ = task;
      const auto sums =
          mapped(count_from(0, own * own), [&](std::int64_t) { return elements_.accumulator(node_, 1); });
      code_.loop(ceil_divide(depth_, side), [&](const Dim& piece) {
        copy_piece(piece * side);
        code_.barrier();
        multiply(sums);
        code_.barrier();
      });
      for (std::int64_t i = 0; i < own * own; ++i) {
        if_inside(row(i / own), column(i % own), 0, [&](const Index& index, const Index&) {
          elements_.pin(node_.result(), sums[i].get());
          elements_.store(index);
        });
      }
    });
    return std::move(elements_).finish();
  }

 private:
  /// This thread's rows and columns.
  Dim row(std::int64_t i) const { return task_[task_.size() - 2] * tile + i * side + thread_[0]; }
  Dim column(std::int64_t i) const { return task_.back() * tile + i * side + thread_[1]; }

  /// Gives `body` the index of the result and the point of the depth, unless a tile sticks out there.
  void if_inside(const Dim& row, const Dim& column, const Dim& step,
                 FunctionRef<void(const Index&, const Index&)> body) {
    const auto below = [&](const Dim& dim, const Dim& end) {
      return dim == 0 ? dim : code_.symbol_for(code_.value(dim), 0, end - 1);
    };
    const Dim last_step = step == 0 ? step : depth_ - 1;
    code_.when(
        code_.all_nonnegative({rows_ - 1 - row, product_.columns - 1 - column, last_step - step}), [&] {
          const std::size_t axes = product_.batch.size();
          const Index outer = joined(part(task_, 0, axes), unflatten(below(row, rows_), product_.rows));
          body(joined(outer, {task_[axes] * product_.columns + below(column, product_.columns)}),
               unflatten(below(step, depth_), product_.depth));
        });
  }

  /// An element of an operand, or 0 where there is none.
  Val factor(std::size_t operand, const Dim& row, const Dim& column, const Dim& step) {
    const Variable element = code_.variable(code_.integer(dtype_, 0));
    if_inside(row, column, step, [&](const Index& index, const Index& point) {
      ops::Summand summand = node_.as<ops::Contraction>()->summand(index, point, node_.operand_types());
      if (operand == 1) summand.conditions.clear();  // only the first has padding
      code_.when(code_.all_nonnegative(summand.conditions),
                 [&] { element.set(elements_.at(node_.operand(operand), summand.factors[operand])); });
    });
    return element.get();
  }

  /// Neighbouring threads go along the first operand's depth, and along the second's columns.
  void copy_piece(const Dim& first_step) {
    for (std::int64_t i = 0; i < own; ++i) {
      code_.store(left_, thread_[1] * step_stride + i * side + thread_[0],
                  factor(0, row(i), 0, first_step + thread_[1]));
      code_.store(right_, thread_[0] * step_stride + i * side + thread_[1],
                  factor(1, 0, column(i), first_step + thread_[0]));
    }
  }

  void multiply(const std::vector<Variable>& sums) {
    code_.loop(side, [&](const Dim& step) {
      const auto own_factors = [&](Val memory, const Dim& first) {
        return mapped(count_from(0, own), [&](std::int64_t i) {
          return code_.load(memory, step * step_stride + i * side + first);
        });
      };
      const std::vector<Val> left = own_factors(left_, thread_[0]);
      const std::vector<Val> right = own_factors(right_, thread_[1]);
      for (std::int64_t i = 0; i < own * own; ++i)
        sums[i].set(multiply_add(left[i / own], right[i % own], sums[i].get()));
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  loops::Product product_;
  Dim rows_;
  Dim depth_;
  DType dtype_;
  /// Its row and column in the team.
  Index thread_;
  /// The piece of each operand: [steps, tile].
  Val left_;
  Val right_;
  /// [batch..., group, row of tiles, column of tiles]
  Index task_;
};

}  // namespace

std::optional<loops::Kernel> schedule_tiles(const loops::Group& group) {
  if (group.anchors().front()->as<ops::Contraction>() == nullptr) return std::nullopt;
  // A tile of a few rows or columns would multiply mostly zeros.
  const loops::Product sizes(*group.anchors().front());
  if (std::min(estimate(product(sizes.rows)), estimate(sizes.columns)) < side / 2) return std::nullopt;
  return TileSchedule(group).build();
}

}  // namespace ingot::gpu
