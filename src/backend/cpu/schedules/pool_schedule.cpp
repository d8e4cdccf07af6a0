// Separable pooling: a window is reduced across lines first, and then along the line, so a k×k window takes
// 2k steps for each output and not k². The line between the two passes is padded with the reduction's
// identity, so neither pass tests for padding along it.
//
//   in parallel, for each band of lines
//     for each line, vector for x:  partial[line, before + x] = max over i of input[line + i, x]
//     for each line, vector for x:  y[line, x] = max over j of partial[line, x + j]
//
// If there are few channels, a vector holds several pixels. The passes take a band each in turn because an
// unaligned load must wait until the stores that it overlaps have reached the cache.
#include "backend/cpu/movement/block_store.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/cpu/schedules/sliding_window.hpp"
#include "backend/loops/cost_terms.hpp"
#include "backend/loops/loop_nest.hpp"
#include "backend/loops/summation.hpp"

namespace ingot::cpu {
namespace {

class SeparablePool {
 public:
  SeparablePool(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.anchors().front()),
        pool_(*node_.as<ops::Pool>()),
        input_(node_.operand(0)->shape()),
        axis_(pool_.size.size() - 1),
        channels_(input_.back()),
        pitch_((pool_.window.before[axis_] + input_[axis_ + 1] + pool_.window.after[axis_]) * channels_),
        lanes_(target.lanes(node_.result()->dtype())),
        pixels_(pixels_per_vector(node_, target)),
        store_(elements_, target, axis_ + 1, node_.result()->shape()[axis_ + 1], channels_) {}

  loops::Kernel build() && {
    const Shape& shape = node_.result()->shape();
    const Shape outer = part(shape, 0, axis_);
    const Dim& lines = shape[axis_];
    const std::int64_t most = std::clamp<std::int64_t>(loops::task_elements / loops::typical(pitch_), 1,
                                                       std::max<std::int64_t>(lines.range().high, 1));
    const std::int64_t band =
        lines.is_constant() ? ceil_divide(lines, ceil_divide(lines, most)).value() : most;
    partial_ = elements_.scratch(arithmetic_dtype(node_.result()->dtype()), band * pitch_);
    code_.parallel(joined(outer, {ceil_divide(lines, band)}), [&](const Index& task) {
      const Dim first = task.back() * band;
      for (const auto pass : {&SeparablePool::reduce_across, &SeparablePool::reduce_along}) {
        code_.loop(min(lines - first, band), [&](const Dim& line) {
          (this->*pass)(joined(part(task, 0, axis_), {first + line}), line * pitch_);
        });
      }
    });
    return std::move(elements_).finish();
  }

 private:
  /// The first pass, which fills the padded line at `start`.
  void reduce_across(const Index& line, const Dim& start) {
    const Dim begin = pool_.window.before[axis_] * channels_;
    const Dim end = begin + input_[axis_ + 1] * channels_;
    const kernel::Val identity = pool_.how.identity(code_, partial_.dtype());
    for (const LoopRange& margin : {LoopRange{0, begin}, LoopRange{end, pitch_ - end}})
      code_.vector_loop(margin.count, lanes_,
                        [&](const Dim& i) { code_.store(partial_, start + margin.first + i, identity); });

    const auto taps = mapped(count_from(0, static_cast<std::int64_t>(axis_)), [&](std::int64_t axis) {
      return taps_inside(code_, node_, axis, line[axis + 1]);
    });
    // Several registers at once hide the latency of the loop over the taps, and share its overhead.
    constexpr int registers = 4;
    const Shape pixels = part(input_, axis_ + 1, input_.size());
    const loops::LoopNest nest(pixels, pixels_ > 1 ? 2 : 1, registers * lanes_);
    nest.serially(code_, code_, [&](const Index& pixel) {
      const kernel::Variable total = elements_.accumulator(node_, nest.width);
      const kernel::Summation summation =
          loops::summation_for(node_, code_, {total}, product(to_shape(part(pool_.size, 0, axis_))));
      summation.nest(mapped(taps, [](const LoopRange& range) { return range.count; }), [&](const Index& tap) {
        Index source = line;
        for (std::size_t axis = 0; axis < axis_; ++axis)
          source[axis + 1] = pool_.window.reach(axis, line[axis + 1], taps[axis].first + tap[axis]);
        total.set(pool_.how.combine(total.get(), elements_.at(node_.operand(0), joined(source, pixel))));
      });
      code_.store(partial_, start + begin + flatten(pixel, pixels), summation.result());
    });
  }

  /// The second pass, which reads the padded line at `start`, and runs the epilogue.
  void reduce_along(const Index& line, const Dim& start) {
    constexpr std::int64_t most_unrolled_taps = 16;
    const std::int64_t taps = pool_.size[axis_];
    const BlockStore::Block block{line, {0, node_.result()->shape()[axis_ + 1]}, {0, channels_}};
    const auto compute = [&](const Dim& pixel, const Dim& channel) {
      const kernel::Variable total = elements_.accumulator(node_, lanes_);
      const kernel::Summation summation = loops::summation_for(node_, code_, {total}, taps);
      const auto add = [&](const Dim& tap) {
        const Dim position = pool_.window.reach(axis_, pixel, tap) + pool_.window.before[axis_];
        const kernel::Val term = code_.load(partial_, start + offset_of({position, channel}, {channels_, 1}));
        total.set(pool_.how.combine(total.get(), term));
      };
      if (taps > most_unrolled_taps) summation.loop(taps, add);
      for (std::int64_t tap = 0; taps <= most_unrolled_taps && tap < taps; ++tap) add(tap);
      elements_.pin(node_.result(), summation.result());
      store_.put(block, joined(line, {pixel, channel}));
    };
    pixel_loop(code_, block.rows, channels_, pixels_, lanes_, compute);
    store_.flush(block);
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  const ops::Pool& pool_;
  const Shape& input_;
  /// The last spatial axis, along which lines run.
  std::size_t axis_;
  Dim channels_;
  /// The elements of a padded line.
  Dim pitch_;
  int lanes_;
  std::int64_t pixels_;
  BlockStore store_;
  kernel::Val partial_;
};

}  // namespace

bool pays_to_separate(const graph::Node& node, const Target& target) {
  const auto* pool = node.as<ops::Pool>();
  // The padded lines would take a microcontroller's scarce RAM.
  if (pool == nullptr || target.is_microcontroller()) return false;
  const std::int64_t along = pool->size.back();
  const std::int64_t across = product(to_shape(pool->size)).value() / along;
  // The first pass visits every pixel of the input, and both pay for a trip through memory.
  const bool saves_steps = across * along >= 2 * ((across * pool->window.strides.back()) + along);
  return saves_steps || pixels_per_vector(node, target) > 1;
}

std::optional<loops::Kernel> schedule_separable_pool(const loops::Group& group, const Target& target) {
  if (group.anchors().size() != 1 || !pays_to_separate(*group.anchors().front(), target)) return std::nullopt;
  return SeparablePool(group, target).build();
}

}  // namespace ingot::cpu
