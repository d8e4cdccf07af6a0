// Pools and depthwise convolutions. A task is one line of the result. It goes along the line a few pixels at
// a time, with a vector of channels for each, so that neighbours share their loads and hide each other's
// latency. Only the pixels at the ends of the line test for padding, and where the line's length is known,
// not even they.
#include "cpu/schedules.hpp"
#include "ops/windows.hpp"

namespace ingot::cpu {
namespace {

/// Taps along the line are unrolled.
constexpr std::int64_t most_taps = 16;

class WindowSchedule {
 public:
  WindowSchedule(const loops::Group& group, const Target& target, const ops::Window& window)
      : elements_(group),
        code_(elements_.code()),
        node_(*group.reductions().front()),
        types_(node_.operand_types()),
        window_(window),
        shape_(node_.result()->shape()),
        axis_(window.strides.size() - 1),
        domain_(node_.as<ops::Reduction>()->domain(types_)),
        lanes_(target.lanes(node_.result()->dtype())),
        most_pixels_(target.vector_registers / 2) {}

  loops::Kernel build() && {
    const Dim& length = shape_[axis_ + 1];
    const Dim last_reach = window_.reach(axis_, 0, domain_[axis_] - 1);
    const Dim inner_begin = min(ceil_divide(window_.before[axis_], window_.strides[axis_]), length);
    const Dim inner_end =
        clamp((input_extent(axis_) - 1 - last_reach) / window_.strides[axis_] + 1, inner_begin, length);

    std::int64_t pixels = most_pixels_;
    Dim begin = inner_begin;
    if (length.is_constant()) {
      pixels = ceil_divide(length, ceil_divide(length, most_pixels_)).value();
      begin = min(round_up(inner_begin, pixels), length);
    }
    const Dim steps = max(inner_end - begin, 0) / pixels;

    code_.parallel(part(shape_, 0, axis_ + 1), [&](const Index& line) {
      compute_end(line, 0, begin, pixels);
      code_.loop(steps, [&](const Dim& step) { compute(line, begin + step * pixels, pixels, false); });
      compute_end(line, begin + steps * pixels, length, pixels);
    });
    return std::move(elements_).finish();
  }

 private:
  const Dim& input_extent(std::size_t axis) const { return types_[0].shape[axis + 1]; }

  std::vector<Dim> is_inside(std::size_t axis, const Dim& position, const Dim& tap) const {
    const Dim reached = window_.reach(axis, position, tap);
    return {reached, input_extent(axis) - 1 - reached};
  }

  void compute_end(const Index& line, const Dim& begin, const Dim& end, std::int64_t pixels) {
    if (!begin.is_constant() || !surely_at_most(end, begin + 2 * pixels) || !end.is_constant()) {
      return code_.loop(end - begin, [&](const Dim& step) { compute(line, begin + step, 1, true); });
    }
    for (std::int64_t first = begin.value(); first < end.value(); first += pixels) {
      compute(line, first, std::min(pixels, end.value() - first), true);
    }
  }

  void compute(const Index& line, const Dim& first, std::int64_t pixels, bool may_be_padding) {
    code_.vector_loop(shape_.back(), lanes_, [&](const Dim& channel) {
      const auto index_of = [&](std::int64_t pixel) { return joined(line, {first + pixel, channel}); };
      const auto totals =
          mapped(count_from(0, pixels), [&](std::int64_t) { return elements_.accumulator(node_, lanes_); });
      for_each_outer_tap(line, {}, [&](const Index& outer_taps) {
        for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
          for (std::int64_t tap = 0; tap < domain_[axis_].value(); ++tap) {
            Index point = joined(outer_taps, {tap});
            point.resize(domain_.size());
            const auto conditions =
                may_be_padding ? is_inside(axis_, first + pixel, tap) : std::vector<Dim>();
            code_.when(code_.all_nonnegative(conditions), [&] {
              elements_.accumulate(node_, node_.as<ops::Reduction>()->summand(index_of(pixel), point, types_),
                                   totals[pixel]);
            });
          }
        }
      });
      for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
        elements_.pin(node_.result(), totals[pixel].get());
        elements_.store(index_of(pixel));
      }
    });
  }

  /// Loops over just those taps of the other axes that miss the padding.
  void for_each_outer_tap(const Index& line, const Index& taps, FunctionRef<void(const Index&)> body) {
    const std::size_t axis = taps.size();
    if (axis == axis_) return body(taps);
    const Dim start = window_.reach(axis, line[axis + 1], 0);
    const Dim first = max(ceil_divide(-start, window_.dilations[axis]), 0);
    const Dim end = min(ceil_divide(input_extent(axis) - start, window_.dilations[axis]), domain_[axis]);
    const Dim offset = code_.symbol_for(code_.value(first), 0, dim_range.high);
    code_.loop(end - first,
               [&](const Dim& tap) { for_each_outer_tap(line, joined(taps, {offset + tap}), body); });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  ops::Types types_;
  const ops::Window& window_;
  const Shape& shape_;
  /// The last spatial axis, along which lines run.
  std::size_t axis_;
  Shape domain_;
  int lanes_;
  std::int64_t most_pixels_;
};

const ops::Window* window_of(const graph::Node& node) {
  if (const auto* pool = node.as<ops::Pool>()) return &pool->window;
  const auto* convolution = node.as<ops::Conv>();
  return convolution != nullptr && convolution->is_depthwise(node.operand(1)->shape()) ? &convolution->window
                                                                                       : nullptr;
}

}  // namespace

std::optional<loops::Kernel> schedule_window(const loops::Group& group, const Target& target) {
  const graph::Node& node = *group.reductions().front();
  const ops::Window* window = window_of(node);
  if (window == nullptr) return std::nullopt;
  const Dim taps = node.as<ops::Reduction>()->domain(node.operand_types())[window->strides.size() - 1];
  if (!taps.is_constant() || taps.value() > most_taps) return std::nullopt;
  return WindowSchedule(group, target, *window).build();
}

}  // namespace ingot::cpu
