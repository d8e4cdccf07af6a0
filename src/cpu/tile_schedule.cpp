// A contraction by itself, in blocks that suit the caches.
//
//   in parallel, for each batch, group, block of tiles and block of panels
//     for each piece of the depth, which keeps the tiles' piece of the first operand in cache
//       for each panel
//         for each tile
//           take up its sums, add the piece's steps, and put them down
//           after the last piece, run the epilogue on them
//
// A product of one row uses each weight once, so it is as fast as memory is. It reads all of a block's panels
// side by side, because several streams fetch more than one does.
#include "cpu/blocking.hpp"
#include "cpu/schedules.hpp"
#include "cpu/tiled_contraction.hpp"

namespace ingot::cpu {
namespace {

class TileSchedule {
 public:
  TileSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        target_(target),
        contraction_(elements_, *group.anchors().front(), target),
        product_(contraction_.product()),
        width_(contraction_.width()),
        rows_(product(product_.rows)),
        tiles_(rows_, contraction_.tallest_tile()),
        blocking_(choose_blocking(target, *group.anchors().front(), width_)),
        tile_blocks_(tiles_.count(), blocking_.tiles),
        panel_blocks_(contraction_.panels(), blocking_.panels),
        steps_(contraction_.whole_depth().steps.count, blocking_.depth),
        runs_(contraction_.whole_depth().runs.count,
              blocking_.depth / std::max<std::int64_t>(steps_.length().value(), 1)),
        pieces_(runs_.pieces() * steps_.pieces()) {}

  loops::Kernel build() && {
    const Dim held_tiles = pieces_ == 1 ? 1 : tile_blocks_.length();
    strips_ = elements_.scratch(product_.dtype, panel_blocks_.length() * held_tiles * strip_size());
    const Shape blocks{product_.groups, tile_blocks_.pieces(), panel_blocks_.pieces()};
    code_.parallel(joined(product_.batch, blocks), [&](const Index& task) {
      const std::size_t axes = product_.batch.size();
      const Block block{part(task, 0, axes), task[axes], tile_blocks_[task[axes + 1]],
                        panel_blocks_[task[axes + 2]]};
      code_.branch(has_one_row(), [&] { stream(block); }, [&] { multiply(block); });
    });
    return std::move(elements_).finish();
  }

 private:
  using Panel = TiledContraction::Panel;
  using Piece = TiledContraction::Piece;

  struct Block {
    Index batch;
    Dim group;
    Stretch tiles;
    Stretch panels;

    Panel panel(const Dim& number) const { return {batch, group, number}; }
  };

  /// A convolution of symbolic size seldom turns out to have one pixel, and is not worth the code for that.
  Val has_one_row() {
    const bool may_have = rows_ == 1 || product_.depth.size() == 1;
    return may_have ? code_.all_nonnegative({1 - rows_, rows_ - 1}) : code_.integer(DType::boolean, 0);
  }

  std::int64_t strip_size() const { return tiles_.tallest() * width_; }

  Piece piece(const Dim& number) const {
    if (pieces_ == 1) return contraction_.whole_depth();
    return {runs_[number / steps_.pieces()], steps_[number % steps_.pieces()]};
  }

  void finish(const Panel& panel, const Stretch& rows, Val sums) {
    contraction_.finish(panel, rows, sums, [&](const Index& index) { elements_.store(index); });
  }

  void stream(const Block& block) {
    const std::int64_t streams =
        std::min(panel_blocks_.length().value(), count_streams(target_, product_.step, width_));
    code_.loop(ceil_divide(block.panels.count, streams), [&](const Dim& round) {
      const Dim first = block.panels.first + round * streams;
      // Past the end, the last panel is computed again, from cache.
      const auto panels = mapped(count_from(0, streams), [&](std::int64_t i) {
        return block.panel(named(code_, min(first + i, block.panels.end() - 1), contraction_.panels() - 1));
      });
      const RegisterTile sums = contraction_.tile(1, streams);
      contraction_.add_row(sums, panels);
      sums.store(strips_, 0);
      code_.loop(min(block.panels.end() - first, streams), [&](const Dim& i) {
        finish(block.panel(first + i), {0, 1}, code_.address(strips_, i * width_));
      });
    });
  }

  void multiply(const Block& block) {
    code_.nest({pieces_, block.panels.count}, [&](const Index& at) {
      const Panel panel = block.panel(block.panels.first + at[1]);
      const auto [next_panel, next_depth] = next_piece(code_, block.panels, panel.number, pieces_, at[0]);
      const Dim next = contraction_.start_of(block.panel(next_panel), piece(next_depth));
      code_.loop(block.tiles.count, [&](const Dim& tile) {
        std::optional<Prefetch> prefetch;
        if (blocking_.prefetches)
          prefetch.emplace(code_, next, runs_.length() * steps_.length(), contraction_.step_size(),
                           block.tiles.count, tile);
        if (pieces_ != 1) {
          const Val strip = code_.address(strips_, (at[1] * tile_blocks_.length() + tile) * strip_size());
          return add_piece(panel, block.tiles.first + tile, at[0], strip, prefetch);
        }
        contraction_.compute(
            panel, tiles_, block.tiles.first + tile, strips_,
            [&](const Index& index) { elements_.store(index); }, prefetch);
      });
    });
  }

  void add_piece(const Panel& panel, const Dim& tile, const Dim& number, Val strip,
                 const std::optional<Prefetch>& prefetch) {
    tiles_.dispatch(code_, tile, [&](const Dim& first_row, int height) {
      const RegisterTile sums = contraction_.tile(height);
      code_.when(code_.all_nonnegative({number - 1}), [&] { sums.load(strip, width_); });
      contraction_.add(sums, {panel}, first_row, piece(number), prefetch);
      sums.store(strip, width_);
    });
    code_.when(code_.all_nonnegative({number - (pieces_ - 1)}), [&] { finish(panel, tiles_[tile], strip); });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const Target& target_;
  TiledContraction contraction_;
  const Product& product_;
  std::int64_t width_;
  Dim rows_;
  RowTiles tiles_;
  Blocking blocking_;
  Cut tile_blocks_;
  Cut panel_blocks_;
  Cut steps_;
  Cut runs_;
  Dim pieces_;
  /// The sums of each tile and panel of a block.
  Val strips_;
};

}  // namespace

std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target) {
  if (!is_packed(*group.anchors().front(), target)) return std::nullopt;
  return TileSchedule(group, target).build();
}

}  // namespace ingot::cpu
