// Matrix products and convolutions, from one register tile. A tile is a few rows of the result by one panel
// of the packed operand. Each step loads the panel's vectors, and multiplies them by one element from each
// row of the other operand; the contraction's own index formula says where those are.
//
//   in parallel, for each batch, group, block of tiles and panel
//     for each piece of the depth, which keeps the panel's piece in cache
//       for each tile of the block
//         take up its sums, add the piece's steps, and put them down
//         after the last piece, run the epilogue on them
#include "cpu/schedules.hpp"
#include "cpu/tiling.hpp"
#include "ops/movement.hpp"
#include "ops/windows.hpp"

namespace ingot::cpu {
namespace {

using kernel::Val;
using kernel::Variable;

/// Part of a loop: `count` steps from `first`.
struct Stretch {
  Dim first;
  Dim count;
};

/// `total` steps as the fewest stretches of at most `longest`, and at least one.
class Cut {
 public:
  Cut(const Dim& total, std::int64_t longest) : total_(total), pieces_(max(ceil_divide(total, longest), 1)) {
    length_ = total.is_constant() ? ceil_divide(total, pieces_) : longest;
    if (total.is_constant() && total != 0) pieces_ = ceil_divide(total, length_);
  }

  const Dim& pieces() const { return pieces_; }
  const Dim& length() const { return length_; }
  Stretch operator[](const Dim& piece) const {
    const Dim first = piece * length_;
    return {first, pieces_ * length_ == total_ ? length_ : min(total_ - first, length_)};
  }

 private:
  Dim total_;
  Dim pieces_;
  Dim length_;
};

class TileSchedule {
 public:
  TileSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.reductions().front()),
        types_(node_.operand_types()),
        product_(node_),
        packed_(node_.operand(1)->producer()->operand(0)),
        width_(packed_->shape().back().value()),
        lanes_(target.lanes(product_.dtype)),
        rows_(product(product_.rows)),
        height_(tallest_tile(target, width_ / lanes_)),
        tiles_(ceil_divide(rows_, height_)),
        blocking_(choose_blocking(target, product_, width_, row_bytes())) {
    split_depth();
  }

  loops::Kernel build() && {
    const Cut blocks(tiles_, blocking_.tiles);
    const Cut runs(
        product(runs_),
        std::max<std::int64_t>(blocking_.depth / std::max<std::int64_t>(estimate(run_length_), 1), 1));
    const Cut steps(run_length_, blocking_.depth);
    const Dim pieces = runs.pieces() * steps.pieces();
    const Dim panels = ceil_divide(product_.columns, width_);
    const Val strip =
        elements_.scratch(product_.dtype, (pieces == 1 ? 1 : blocks.length()) * height_ * width_);

    code_.parallel(
        joined(product_.batch, {product_.groups, blocks.pieces(), panels}), [&](const Index& task) {
          const std::size_t axes = product_.batch.size();
          const Panel panel{part(task, 0, axes), task[axes], task[axes + 2]};
          const Stretch block = blocks[task[axes + 1]];
          code_.nest({runs.pieces(), steps.pieces()}, [&](const Index& at) {
            const Dim number = at[0] * steps.pieces() + at[1];
            const Piece piece{runs[at[0]], steps[at[1]], number, runs.length() * steps.length()};
            code_.loop(block.count, [&](const Dim& tile) {
              const Val sums = code_.address(strip, pieces == 1 ? 0 : tile * height_ * width_);
              const Stretch rows = rows_of(block.first + tile);
              const Prefetch ahead{tile, ceil_divide(width_, blocks.length()).value()};
              for_each_height(rows, [&](const Dim& first, int height) {
                add_piece(panel, piece, first, height, sums, ahead);
              });
              code_.when(code_.all_nonnegative({number - (pieces - 1)}), [&] { finish(panel, rows, sums); });
            });
          });
        });
    return std::move(elements_).finish();
  }

 private:
  struct Panel {
    Index batch;
    Dim group;
    Dim number;
  };
  struct Piece {
    Stretch runs;
    Stretch steps;
    Dim number;
    Dim longest;
  };
  /// The tiles of a block each fetch their share of the next piece, `pace` elements for each step.
  struct Prefetch {
    Dim share;
    std::int64_t pace;
  };

  std::int64_t row_bytes() const {
    return estimate(types_[0].bytes()) /
           std::max<std::int64_t>(estimate(product(product_.batch) * rows_ * product_.groups), 1);
  }

  Index index_of(const Panel& panel, const Dim& row, const Dim& column) const {
    return joined(joined(panel.batch, unflatten(row, product_.rows)),
                  {panel.group * product_.columns + column});
  }

  ops::Summand summand(const Index& index, const Index& point) const {
    return node_.as<ops::Contraction>()->summand(index, point, types_);
  }

  /// The inner loop takes as many of the depth's last axes as the first operand holds evenly spaced.
  void split_depth() {
    const Shape& depth = product_.depth;
    const auto is_even = [&](std::size_t outer) {
      if (node_.operand(0)->producer() != nullptr) return false;
      const Shape run = part(depth, outer, depth.size());
      const Dim step = Dim::symbol("#step", 0, product(run) - 1);
      const Index point = joined(Index(outer), unflatten(step, run));
      const Index element = summand(Index(node_.result()->shape().size()), point).factors[0];
      return stride_along(elements_.offset(node_.operand(0), element), step).has_value();
    };
    std::size_t outer = depth.size() - 1;
    while (outer > 0 && is_even(outer - 1)) --outer;
    runs_ = part(depth, 0, outer);
    run_ = part(depth, outer, depth.size());
    run_length_ = product(run_);
  }

  /// Known rows are shared evenly, since a last tile of a row or two would leave the arithmetic units idle.
  Stretch rows_of(const Dim& tile) const {
    if (!rows_.is_constant()) return {tile * height_, min(rows_ - tile * height_, height_)};
    const Dim shorter = rows_ / tiles_;
    const Dim taller_tiles = rows_ % tiles_;
    return {tile * shorter + min(tile, taller_tiles), shorter + clamp(taller_tiles - tile, 0, 1)};
  }

  /// Registers cannot be indexed, so each height that a tile may have gets its own code.
  void for_each_height(const Stretch& rows, FunctionRef<void(const Dim&, int)> body, int height = 0) {
    const Range range = rows.count.range();
    if (height == 0) height = static_cast<int>(std::min<std::int64_t>(range.high, height_));
    const auto this_height = [&] {
      body(code_.symbol_for(code_.value(rows.first), 0, rows_ - height), height);
    };
    if (height <= std::max<std::int64_t>(range.low, 1)) return this_height();
    code_.branch(code_.value(rows.count) == height, this_height,
                 [&] { for_each_height(rows, body, height - 1); });
  }

  /// Visits the vectors of a tile, which are numbered as they lie in memory.
  void for_each_sum(int height, FunctionRef<void(std::size_t, const Dim& offset)> visit) {
    code_.lanes(lanes_, [&](const Dim& lane) {
      for (std::int64_t i = 0; i < height * width_ / lanes_; ++i) visit(i, i * lanes_ + lane);
    });
  }

  void add_piece(const Panel& panel, const Piece& piece, const Dim& first_row, int height, Val memory,
                 const Prefetch& ahead) {
    const std::int64_t vectors = width_ / lanes_;
    const auto sums = mapped(count_from(0, height * vectors),
                             [&](std::int64_t) { return elements_.accumulator(node_, lanes_); });
    code_.when(code_.all_nonnegative({piece.number - 1}), [&] {
      for_each_sum(height,
                   [&](std::size_t i, const Dim& offset) { sums[i].set(code_.load(memory, offset)); });
    });

    const Val weights = elements_.pointer(packed_);
    const Index corner = summand(index_of(panel, 0, 0), Index(product_.depth.size())).factors[1];
    const Dim panel_number = panel.group * ceil_divide(product_.columns, width_) + panel.number;
    const Dim start =
        elements_.offset(packed_, joined(joined({panel_number}, part(corner, 0, corner.size() - 1)), {0})) +
        (piece.runs.first * run_length_ + piece.steps.first) * width_;

    code_.nest({piece.runs.count, piece.steps.count}, [&](const Index& at) {
      const Dim step = at[0] * run_length_ + at[1];
      const Index point =
          joined(unflatten(piece.runs.first + at[0], runs_), unflatten(piece.steps.first + at[1], run_));
      if (blocking_.prefetches) {
        code_.prefetch(weights,
                       start + piece.longest * width_ + (ahead.share * piece.longest + step) * ahead.pace);
      }
      code_.lanes(lanes_, [&](const Dim& lane) {
        const auto columns = mapped(count_from(0, vectors), [&](std::int64_t vector) {
          return code_.load(weights, start + step * width_ + vector * lanes_ + lane);
        });
        for (int row = 0; row < height; ++row) {
          const Val factor =
              elements_.at(node_.operand(0), summand(index_of(panel, first_row + row, 0), point).factors[0]);
          for (std::int64_t vector = 0; vector < vectors; ++vector) {
            const Variable& sum = sums[(row * vectors) + vector];
            sum.set(multiply_add(factor, columns[vector], sum.get()));
          }
        }
      });
    });
    for_each_sum(height,
                 [&](std::size_t i, const Dim& offset) { code_.store(memory, offset, sums[i].get()); });
  }

  /// One loop over the rows serves every height, which keeps a long epilogue's code small.
  void finish(const Panel& panel, const Stretch& rows, Val sums) {
    const Dim whole_panels = product_.columns / width_;
    const auto over_rows = [&](const Dim& first_column,
                               FunctionRef<void(kernel::Builder::LoopBody)> over_columns) {
      code_.loop(rows.count, [&](const Dim& step) {
        const Dim row = code_.symbol_for(code_.value(rows.first + step), 0, rows_ - 1);
        over_columns([&](const Dim& column) {
          elements_.pin(node_.result(), code_.load(sums, step * width_ + column));
          elements_.store(index_of(panel, row, first_column + column));
        });
      });
    };
    const auto whole = [&] {
      over_rows(code_.symbol_for(code_.value(panel.number), 0, whole_panels - 1) * width_, [&](auto visit) {
        for (std::int64_t first = 0; first < width_; first += lanes_) {
          code_.lanes(lanes_, [&](const Dim& lane) { visit(first + lane); });
        }
      });
    };
    const auto ragged = [&] {
      over_rows(whole_panels * width_, [&](auto visit) {
        code_.vector_loop(product_.columns - whole_panels * width_, lanes_, visit);
      });
    };
    code_.branch(code_.all_nonnegative({whole_panels - 1 - panel.number}), whole, ragged);
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  ops::Types types_;
  Product product_;
  const graph::Value* packed_;
  std::int64_t width_;
  int lanes_;
  Dim rows_;
  int height_;
  Dim tiles_;
  Blocking blocking_;
  /// The depth's axes, outside and inside the inner loop.
  Shape runs_;
  Shape run_;
  Dim run_length_;
};

}  // namespace

std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target) {
  const graph::Node& node = *group.reductions().front();
  const graph::Node* unpacking =
      node.as<ops::Contraction>() != nullptr ? node.operand(1)->producer() : nullptr;
  if (unpacking == nullptr || unpacking->as<ops::Unpack>() == nullptr) return std::nullopt;

  // Text from a user may pack in ways that `pack_contractions` does not.
  const Product product(node);
  const auto* convolution = node.as<ops::Conv>();
  const bool is_as_prepared = unpacking->as<ops::Unpack>()->groups == product.groups &&
                              !is_narrow_float(product.dtype) &&
                              unpacking->operand(0)->shape().back() == choose_panel_width(target, product) &&
                              (convolution == nullptr || !convolution->window.is_padded());
  return is_as_prepared ? std::optional(TileSchedule(group, target).build()) : std::nullopt;
}

}  // namespace ingot::cpu
