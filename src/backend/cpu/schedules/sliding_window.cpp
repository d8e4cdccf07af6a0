#include "backend/cpu/schedules/sliding_window.hpp"

#include "backend/loops/summation.hpp"
#include "transform/fuse/fusibility.hpp"

namespace ingot::cpu {

const ops::Window* window_of(const graph::Node& node) {
  if (const auto* pool = node.as<ops::Pool>()) return &pool->window;
  return node.as<ops::Conv>() != nullptr ? &node.as<ops::Conv>()->window : nullptr;
}

bool fits_sliding_window(const graph::Node& node) {
  // Taps along the line are unrolled.
  constexpr std::int64_t most_taps = 32;
  if (window_of(node) == nullptr) return false;
  if (const auto* convolution = node.as<ops::Conv>()) {
    const graph::Node* weights = node.operand(1)->producer();
    if (convolution->groups == 1 || (weights != nullptr && passes::unpacks(*weights))) return false;
  }
  const Dim taps =
      node.as<ops::Reduction>()->domain(node.operand_types())[window_of(node)->strides.size() - 1];
  return taps.is_constant() && taps.value() <= most_taps;
}

SlidingWindow::SlidingWindow(loops::Elements& elements, const graph::Node& node, const Target& target,
                             LoopRange channels)
    : elements_(elements),
      code_(elements.code()),
      node_(node),
      types_(node.operand_types()),
      window_(*window_of(node)),
      shape_(node.result()->shape()),
      axis_(window_.strides.size() - 1),
      domain_(node.as<ops::Reduction>()->domain(types_)),
      channels_(std::move(channels)),
      lanes_(target.lanes(node.result()->dtype())),
      most_pixels_(target.vector_registers / 2) {}

void SlidingWindow::compute_line(const Index& line, Sink sink) {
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

  compute_end(line, 0, begin, pixels, sink);
  code_.loop(steps, [&](const Dim& step) { compute(line, begin + step * pixels, pixels, false, sink); });
  compute_end(line, begin + steps * pixels, length, pixels, sink);
}

std::vector<Dim> SlidingWindow::is_inside(std::size_t axis, const Dim& position, const Dim& tap) const {
  const Dim reached = window_.reach(axis, position, tap);
  return {reached, input_extent(axis) - 1 - reached};
}

/// Computes the pixels at one end of a line, whose windows may reach the padding. A short, constant range is
/// unrolled, so that its tests fold.
void SlidingWindow::compute_end(const Index& line, const Dim& begin, const Dim& end, std::int64_t pixels,
                                Sink sink) {
  if (!begin.is_constant() || !surely_at_most(end, begin + 2 * pixels) || !end.is_constant()) {
    return code_.loop(end - begin, [&](const Dim& step) { compute(line, begin + step, 1, true, sink); });
  }
  for (std::int64_t first = begin.value(); first < end.value(); first += pixels) {
    compute(line, first, std::min(pixels, end.value() - first), true, sink);
  }
}

void SlidingWindow::compute(const Index& line, const Dim& first, std::int64_t pixels, bool may_be_padding,
                            Sink sink) {
  code_.vector_loop(channels_.count, lanes_, [&](const Dim& channel) {
    const auto index_of = [&](std::int64_t pixel) {
      return joined(line, {first + pixel, channels_.first + channel});
    };
    const auto totals =
        mapped(count_from(0, pixels), [&](std::int64_t) { return elements_.accumulator(node_, lanes_); });
    const kernel::Summation summation = loops::summation_for(node_, code_, totals, product(domain_));
    for_each_outer_tap(line, {}, [&](const Index& outer_taps, const Index& inputs) {
      summation.reserve(domain_[axis_]);
      for (std::int64_t pixel = 0; pixel < pixels; ++pixel) {
        for (std::int64_t tap = 0; tap < domain_[axis_].value(); ++tap) {
          const Index point = joined(joined(outer_taps, {tap}), inputs);
          const auto conditions = may_be_padding ? is_inside(axis_, first + pixel, tap) : std::vector<Dim>();
          code_.when(code_.all_nonnegative(conditions), [&] {
            elements_.accumulate(node_, node_.as<ops::Reduction>()->summand(index_of(pixel), point, types_),
                                 totals[pixel]);
          });
        }
      }
    });
    code_.interleave(pixels, [&](std::int64_t pixel) {
      elements_.pin(node_.result(), summation.result(pixel));
      sink(index_of(pixel));
    });
  });
}

/// Loops over the other axes' taps that are not in the padding, and then over the input channels of a
/// convolution's group.
void SlidingWindow::for_each_outer_tap(const Index& line, const Index& taps, TapVisitor body) {
  const std::size_t axis = taps.size();
  if (axis == axis_)
    return code_.nest(part(domain_, axis_ + 1, domain_.size()),
                      [&](const Index& inputs) { body(taps, inputs); });
  const Dim start = window_.reach(axis, line[axis + 1], 0);
  const Dim first = max(ceil_divide(-start, window_.dilations[axis]), 0);
  const Dim end = min(ceil_divide(input_extent(axis) - start, window_.dilations[axis]), domain_[axis]);
  const Dim offset = code_.symbol_for(code_.value(first), 0, dim_range.high);
  code_.loop(end - first,
             [&](const Dim& tap) { for_each_outer_tap(line, joined(taps, {offset + tap}), body); });
}

}  // namespace ingot::cpu
