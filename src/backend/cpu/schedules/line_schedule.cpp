// Line buffering: computes convolutions and pools one line of pixels at a time. In a chain of them, a stage
// computes each line just before the next stage needs it, and keeps only its last few in a ring buffer (in
// Halide's terms, sliding window with storage folding). So the wide feature maps inside a MobileNet block
// never leave the cache, and lines are computed twice only at the top of a band.
//
//   in parallel, for each batch element and band of the result's lines
//     for each line of the band
//       for each line under its window that the previous stage has not yet computed
//         compute that line into the ring buffer, recursively
//       compute the line, and run its epilogue
//
// For example, a 1×1 convolution before a 3×3 depthwise one keeps a ring of four lines, whatever the input's
// height.
#include <bit>

#include "backend/cpu/movement/block_store.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/cpu/schedules/sliding_window.hpp"
#include "backend/cpu/schedules/tiled_contraction.hpp"
#include "ir/instr/ir.hpp"

namespace ingot::cpu {
namespace {

class ChainSchedule {
 public:
  ChainSchedule(const loops::Group& group, const Target& target)
      : elements_(group, {instr::workers()}),
        code_(elements_.code()),
        target_(target),
        stages_(group.anchors()) {}

  loops::Kernel build() && {
    // Feature maps are [batch, lines, pixels, channels], and a `line` is an index into the first two axes.
    const Shape& shape = stages_.back()->result()->shape();
    const BlockStore store(elements_, target_, 2, shape[2], shape[3]);
    const Dim bands = count_shares(shape[0], shape[1]);
    code_.parallel({shape[0], bands}, [&](const Index& task) {
      for (std::size_t stage = 1; stage < stages_.size(); ++stage)
        next_lines_.push_back(code_.variable(code_.value(0)));
      const LoopRange band = share_of(code_, shape[1], bands, task[1]);
      code_.loop(band.count, [&](const Dim& step) {
        const Index line{task[0], as_symbol(code_, band.first + step, shape[1] - 1)};
        const BlockStore::Block block{line, {0, shape[2]}, {0, shape[3]}};
        compute_line(stages_.size() - 1, line, [&](const Index& index) { store.put(block, index); });
        store.flush(block);
      });
    });
    return std::move(elements_).finish();
  }

 private:
  void compute_line(std::size_t stage, const Index& line, Sink sink) {
    if (stage > 0) fill_ring_buffer(stage, line);
    const graph::Node& node = *stages_[stage];
    if (fits_sliding_window(node))
      return SlidingWindow(elements_, node, target_, {0, node.result()->shape().back()})
          .compute_line(line, sink);

    const TiledContraction contraction(elements_, node, target_);
    const RowTiles tiles(node.result()->shape()[2], contraction.tallest_tile());
    const Val strip = elements_.scratch(node.result()->dtype(), tiles.tallest() * contraction.width());
    const Product& all = contraction.product();
    code_.nest({all.groups, contraction.panels()}, [&](const Index& at) {
      TiledContraction::Panel panel{line, at[0], at[1]};
      if (all.is_decoded)
        panel = contraction.widen(panel, contraction.whole_depth(), contraction.memory_to_widen(all.steps()));
      code_.loop(tiles.count(),
                 [&](const Dim& tile) { contraction.compute(panel, tiles, tile, strip, sink); });
    });
  }

  /// Fills the ring buffer of a stage's input with the lines that `line` reads, and redirects reads to it.
  void fill_ring_buffer(std::size_t stage, const Index& line) {
    const graph::Node& reader = *stages_[stage];
    const graph::Value* input = reader.operand(0);
    const Shape& shape = input->shape();
    const ops::Window& window = *window_of(reader);
    const Dim last_tap = reader.as<ops::Reduction>()->domain(reader.operand_types()).front() - 1;
    const auto span = static_cast<std::uint64_t>((last_tap * window.dilations[0] + 1).value());
    const auto slots = static_cast<std::int64_t>(std::bit_ceil(span));

    const Val ring = elements_.scratch(input->dtype(), slots * shape[2] * shape[3]);
    const auto offset = [&code = code_, slots, shape](const Index& index) {
      const Dim slot = code.symbol_for(code.value(index[1]) & (slots - 1), 0, slots - 1);
      return flatten({slot, index[2], index[3]}, {slots, shape[2], shape[3]});
    };

    const kernel::Variable& next_line = next_lines_[stage - 1];
    const Dim first =
        code_.symbol_for(max(next_line.get(), code_.value(window.reach(0, line[1], 0))), 0, dim_range.high);
    const Dim end = min(window.reach(0, line[1], last_tap) + 1, shape[1]);
    code_.loop(end - first, [&](const Dim& step) {
      compute_line(stage - 1, {line[0], as_symbol(code_, first + step, shape[1] - 1)},
                   [&](const Index& index) { code_.store(ring, offset(index), elements_.at(input, index)); });
    });
    next_line.set(code_.value(max(first, end)));
    elements_.keep(
        input, [&code = code_, ring, offset](const Index& index) { return code.load(ring, offset(index)); });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const Target& target_;
  const std::vector<const graph::Node*>& stages_;
  /// The next line that each stage but the last has neither computed nor skipped.
  std::vector<kernel::Variable> next_lines_;
};

/// Schedules a single pool or narrow grouped convolution, with a task for each line.
loops::Kernel slide_alone(const loops::Group& group, const Target& target) {
  loops::Elements elements(group);
  const graph::Node& node = *group.anchors().front();
  const Shape& shape = node.result()->shape();
  // A 1-D input is a single line, so it is split among threads by channels.
  constexpr std::int64_t shared_channels = 64;
  const bool is_shared = shape.size() == 3 && shape.back() % shared_channels == 0;
  const Dim count = is_shared ? shared_channels : shape.back();
  const Shape lines = part(shape, 0, shape.size() - 2);
  const Dim& pixels = shape[lines.size()];
  const BlockStore store(elements, target, lines.size(), pixels, count);
  elements.code().parallel(joined(lines, {is_shared ? shape.back() / count : 1}), [&](const Index& task) {
    const BlockStore::Block block{part(task, 0, lines.size()), {0, pixels}, {task.back() * count, count}};
    SlidingWindow(elements, node, target, block.columns).compute_line(block.outer, [&](const Index& index) {
      store.put(block, index);
    });
    store.flush(block);
  });
  return std::move(elements).finish();
}

}  // namespace

std::optional<loops::Kernel> schedule_lines(const loops::Group& group, const Target& target) {
  const graph::Node& first = *group.anchors().front();
  if (window_of(first) != nullptr && group.anchors().size() > 1) return ChainSchedule(group, target).build();
  return fits_sliding_window(first) ? std::optional(slide_alone(group, target)) : std::nullopt;
}

}  // namespace ingot::cpu
