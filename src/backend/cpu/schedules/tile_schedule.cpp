// A matmul or a direct convolution as a cache-blocked GEMM, after Goto and BLIS, around the micro-kernel of
// register_tile.hpp. Only the second operand is packed.
//
//   in parallel, for each batch, group, block of tiles and block of panels
//     for each slice of the depth, so that the tiles' part of the first operand stays in cache
//       for each panel
//         widen its slice to f32, if it holds quantized blocks, or narrow floats that many rows will read
//         for each tile
//           load its partial sums, add the slice's steps, and store them
//           after the last slice, run the epilogue on them
//         if the epilogue transposes, store the panel's results now (movement/block_store.hpp)
//
// A deep product uses blocked summation (ir/kernel/summation.hpp), whose blocks are groups of slices. Its
// totals stay in memory, so its register tiles are the same as any other product's.
//
// A product of one row (GEMV) uses each weight once, so it is memory-bound. It reads several panels at the
// same time, because several streams reach a higher bandwidth than one. If the rows are symbolic, each task
// tests for that case, unless it has a variant of its own (backend/loops/variants.hpp).
//
// For example, with tiles of 6 rows and panels of 16 columns, a [12, 64] × [64, 32] product is 2 tiles by 2
// panels, and each pair takes 64 steps.
#include "backend/cpu/blocking.hpp"
#include "backend/cpu/movement/block_store.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/cpu/schedules/tiled_contraction.hpp"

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
        row_range_(group.runs().rows),
        tiles_(rows_, contraction_.tallest_tile()),
        blocking_(choose_blocking(target, *group.anchors().front(), width_, row_range_)),
        tile_blocks_(tiles_.count(), blocking_.tiles),
        panel_blocks_(contraction_.panels(), blocking_.panels),
        steps_(contraction_.whole_depth().steps.count, longest_slice()),
        runs_(contraction_.whole_depth().runs.count,
              longest_slice() / std::max<std::int64_t>(steps_.length().value(), 1)),
        slices_(runs_.pieces() * steps_.pieces()),
        store_(elements_, target, product_.batch.size(), tile_blocks_.length() * tiles_.tallest(), width_) {}

  loops::Kernel build() && {
    const Dim held_tiles = slices_ == 1 ? 1 : tile_blocks_.length();
    const Dim held_sums = panel_blocks_.length() * held_tiles * strip_size();
    strips_ = elements_.scratch(product_.dtype, held_sums);
    if (product_.is_deep()) totals_ = elements_.scratch(product_.dtype, held_sums);
    if (product_.widens_panels) widened_ = contraction_.memory_to_widen(runs_.length() * steps_.length());
    const Shape blocks{product_.groups, tile_blocks_.pieces(), panel_blocks_.pieces()};
    code_.parallel(joined(product_.batch, blocks), [&](const Index& task) {
      const std::size_t axes = product_.batch.size();
      const Block block{part(task, 0, axes), task[axes], tile_blocks_[task[axes + 1]],
                        panel_blocks_[task[axes + 2]]};
      if (product_.is_decoded) return multiply(block, true);
      code_.branch(
          has_one_row(), [&] { stream(block); },
          [&] {
            if (row_range_.high > 1) multiply(block);
          });
    });
    return std::move(elements_).finish();
  }

 private:
  using Panel = TiledContraction::Panel;
  using DepthSlice = TiledContraction::DepthSlice;

  struct Block {
    Index batch;
    Dim group;
    LoopRange tiles;
    LoopRange panels;

    Panel panel(const Dim& number) const { return {batch, group, number}; }
  };

  /// Tests for the GEMV case. A convolution of symbolic size seldom has one pixel, so it gets no code for
  /// that.
  Val has_one_row() {
    const bool may_have =
        row_range_.low <= 1 && (rows_ == 1 || row_range_.high == 1 || product_.depth.size() == 1);
    return may_have ? code_.all_nonnegative({1 - rows_, rows_ - 1}) : code_.integer(DType::boolean, 0);
  }

  std::int64_t strip_size() const { return tiles_.tallest() * width_; }

  std::int64_t longest_slice() const {
    return product_.is_deep() ? std::min(blocking_.depth, kernel::product_blocks.block) : blocking_.depth;
  }

  DepthSlice slice(const Dim& number) const {
    if (slices_ == 1) return contraction_.whole_depth();
    return {runs_[number / steps_.pieces()], steps_[number % steps_.pieces()]};
  }

  /// Returns the part of the result that a block's tiles compute with one panel.
  BlockStore::Block results_of(const Block& block, const Panel& panel) const {
    const Dim first = panel.number * width_;
    const Dim count = product_.columns % width_ == 0 ? width_ : min(product_.columns - first, width_);
    return {block.batch, tiles_.rows_of(block.tiles), {block.group * product_.columns + first, count}};
  }

  /// Computes a block of a single-row product, several panels at a time.
  void stream(const Block& block) {
    const std::int64_t streams =
        std::min(panel_blocks_.length().value(), count_streams(target_, product_.step, width_));
    code_.loop(ceil_divide(block.panels.count, streams), [&](const Dim& round) {
      const Dim first = block.panels.first + round * streams;
      // Past the end, the last panel is computed again, from cache.
      const auto panels = mapped(count_from(0, streams), [&](std::int64_t i) {
        return block.panel(
            as_symbol(code_, min(first + i, block.panels.end() - 1), contraction_.panels() - 1));
      });
      add_row(panels);
      code_.loop(min(block.panels.end() - first, streams), [&](const Dim& i) {
        contraction_.finish(block.panel(first + i), {0, 1}, code_.address(strips_, i * width_),
                            [&](const Index& index) { elements_.store(index); });
      });
    });
  }

  /// Leaves the sums of the only row in the first strip.
  void add_row(const std::vector<Panel>& panels) {
    const RegisterTile sums = contraction_.tile(1, std::ssize(panels));
    if (!product_.is_deep()) {
      contraction_.add(sums, panels, 0, contraction_.whole_depth());
      return sums.store(strips_, 0);
    }
    code_.loop(slices_, [&](const Dim& number) {
      contraction_.add(sums, panels, 0, slice(number));
      sums.store(strips_, 0);
      carry(number, 0, std::ssize(panels) * width_);
      sums.load(strips_, 0);
    });
  }

  /// A widened copy of a panel pays only if many tiles read it. A matmul tests for that at run time, since
  /// one kernel may serve both a long prompt and a step of a few tokens.
  void multiply(const Block& block) {
    const std::int64_t fewest_rows = product_.fewest_rows_to_widen;
    if (!product_.widens_panels || product_.depth.size() > 1 || row_range_.low >= fewest_rows)
      return multiply(block, product_.widens_panels);
    code_.branch(
        code_.all_nonnegative({rows_ - fewest_rows}), [&] { multiply(block, true); },
        [&] { multiply(block, false); });
  }

  void multiply(const Block& block, bool widens_panels) {
    code_.nest({slices_, block.panels.count}, [&](const Index& at) {
      Panel panel = block.panel(block.panels.first + at[1]);
      if (widens_panels) panel = contraction_.widen(panel, slice(at[0]), widened_);
      const auto [next_panel, next_depth] = next_slice(code_, block.panels, panel.number, slices_, at[0]);
      const Dim next = contraction_.start_of(block.panel(next_panel), slice(next_depth));
      const BlockStore::Block results = results_of(block, panel);
      const auto put = [&](const Index& index) { store_.put(results, index); };
      code_.loop(block.tiles.count, [&](const Dim& tile) {
        std::optional<Prefetch> prefetch;
        if (blocking_.prefetches)
          prefetch.emplace(code_, next, runs_.length() * steps_.length(), contraction_.step_size(),
                           block.tiles.count, tile);
        if (slices_ != 1) {
          const Dim offset = (at[1] * tile_blocks_.length() + tile) * strip_size();
          return add_slice(panel, block.tiles.first + tile, at[0], offset, put, prefetch);
        }
        contraction_.compute(panel, tiles_, block.tiles.first + tile, strips_, put, prefetch);
      });
      code_.when(is_last(at[0]), [&] { store_.flush(results); });
    });
  }

  void add_slice(const Panel& panel, const Dim& tile, const Dim& number, const Dim& offset, Sink sink,
                 const std::optional<Prefetch>& prefetch) {
    const Val strip = code_.address(strips_, offset);
    tiles_.dispatch(code_, tile, [&](const Dim& first_row, int height) {
      const RegisterTile sums = contraction_.tile(height);
      code_.when(code_.all_nonnegative({number - 1}), [&] { sums.load(strip, width_); });
      contraction_.add(sums, {panel}, first_row, slice(number), prefetch);
      sums.store(strip, width_);
    });
    if (product_.is_deep()) carry(number, offset, tiles_[tile].count * width_);
    code_.when(is_last(number), [&] { contraction_.finish(panel, tiles_[tile], strip, sink); });
  }

  Val is_last(const Dim& number) { return code_.all_nonnegative({number - (slices_ - 1)}); }

  /// If depth slice `number` ends a summation block, adds the `count` sums at `offset` in the strips to their
  /// totals by TwoSum, and leaves the rounding errors in the strips. The last slice leaves the totals there
  /// instead. A product with only one block at run time does neither.
  void carry(const Dim& number, const Dim& offset, const Dim& count) {
    const Dim slice_steps = runs_.length() * min(contraction_.whole_depth().steps.count, steps_.length());
    const Val in_block = code_.value(max(kernel::product_blocks.block / max(slice_steps, 1), 1));
    const Val ends_block = ((code_.value(number) + 1) % in_block == 0) | is_last(number);
    code_.when(ends_block & (in_block < code_.value(slices_)), [&] {
      code_.vector_loop(count, target_.lanes(product_.dtype), [&](const Dim& i) {
        const Val total = kernel::select(code_.value(number) < in_block, 0, code_.load(totals_, offset + i));
        const auto [sum, error] = kernel::two_sum(total, code_.load(strips_, offset + i));
        code_.store(totals_, offset + i, sum);
        code_.store(strips_, offset + i, kernel::select(is_last(number), sum, error));
      });
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const Target& target_;
  TiledContraction contraction_;
  const Product& product_;
  std::int64_t width_;
  Dim rows_;
  /// The row counts for which this kernel runs.
  Range row_range_;
  RowTiles tiles_;
  Blocking blocking_;
  LoopSplit tile_blocks_;
  LoopSplit panel_blocks_;
  LoopSplit steps_;
  LoopSplit runs_;
  Dim slices_;
  BlockStore store_;
  /// The partial sums of a block: one *strip* for each tile and panel.
  Val strips_;
  /// The running totals of a deep product, in the same layout.
  Val totals_;
  /// The current slice of a panel, widened to f32.
  Val widened_;
};

}  // namespace

std::optional<loops::Kernel> schedule_tiles(const loops::Group& group, const Target& target) {
  if (!is_packed(*group.anchors().front(), target)) return std::nullopt;
  return TileSchedule(group, target).build();
}

}  // namespace ingot::cpu
