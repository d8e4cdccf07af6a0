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

LoopRange taps_inside(kernel::Builder& code, const graph::Node& node, std::size_t axis, const Dim& position) {
  const ops::Window& window = *window_of(node);
  const Dim start = window.reach(axis, position, 0);
  const Dim first = max(ceil_divide(-start, window.dilations[axis]), 0);
  const Dim end = min(ceil_divide(node.operand(0)->shape()[axis + 1] - start, window.dilations[axis]),
                      node.as<ops::Reduction>()->domain(node.operand_types())[axis]);
  return {code.symbol_for(code.value(first), 0, dim_range.high), end - first};
}

std::int64_t pixels_per_vector(const graph::Node& node, const Target& target) {
  const std::int64_t channels = node.result()->shape().back().constant().value_or(0);
  return channels > 0 ? std::max<std::int64_t>(target.lanes(node.result()->dtype()) / channels, 1) : 1;
}

void pixel_loop(kernel::Builder& code, const LoopRange& pixels, const Dim& channels, std::int64_t per_vector,
                int lanes, FunctionRef<void(const Dim& pixel, const Dim& channel)> body) {
  const auto vector = [&](const Dim& first, const Dim& count) {
    if (per_vector == 1)
      return code.vector_loop(channels, lanes, [&](const Dim& channel) { body(first, channel); });
    code.lanes(lanes, count * channels,
               [&](const Dim& lane) { body(first + lane / channels, lane % channels); });
  };
  const Dim whole = pixels.count / per_vector;
  code.loop(whole, [&](const Dim& step) { vector(pixels.first + step * per_vector, per_vector); });
  if (const Dim rest = pixels.count % per_vector; rest != 0)
    code.when(code.all_nonnegative({rest - 1}), [&] { vector(pixels.first + whole * per_vector, rest); });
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
      most_pixels_(target.vector_registers / 2),
      pixels_per_vector_(pixels_per_vector(node, target)) {}

void SlidingWindow::compute_line(const Index& line, Sink sink) {
  const Dim& length = shape_[axis_ + 1];
  const Dim last_reach = window_.reach(axis_, 0, domain_[axis_] - 1);
  const Dim inner_begin = min(ceil_divide(window_.before[axis_], window_.strides[axis_]), length);
  const Dim inner_end =
      clamp((input_extent(axis_) - 1 - last_reach) / window_.strides[axis_] + 1, inner_begin, length);

  if (pixels_per_vector_ > 1) {
    compute_end(line, 0, inner_begin, most_pixels_, sink);
    compute_across_lanes(line, {inner_begin, inner_end - inner_begin}, sink);
    return compute_end(line, inner_end, length, most_pixels_, sink);
  }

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

/// Computes pixels whose windows avoid the padding, with several in each vector.
void SlidingWindow::compute_across_lanes(const Index& line, const LoopRange& pixels, Sink sink) {
  constexpr std::int64_t vectors = 4;
  const Dim& channels = shape_.back();
  const std::int64_t block = vectors * pixels_per_vector_;
  const Dim blocks = pixels.count / block;
  code_.loop(blocks, [&](const Dim& step) {
    pixel_loop(code_, {pixels.first + step * block, pixels_per_vector_}, channels, pixels_per_vector_, lanes_,
               [&](const Dim& pixel, const Dim& channel) {
                 const auto index_of = [&](std::int64_t vector) {
                   return joined(line, {pixel + vector * pixels_per_vector_, channel});
                 };
                 compute_block(mapped(count_from(0, vectors), index_of), false, sink);
               });
  });
  pixel_loop(code_, {pixels.first + blocks * block, pixels.count % block}, channels, pixels_per_vector_,
             lanes_, [&](const Dim& pixel, const Dim& channel) {
               compute_block({joined(line, {pixel, channel})}, false, sink);
             });
}

/// Computes consecutive pixels, with vectors along their channels.
void SlidingWindow::compute(const Index& line, const Dim& first, std::int64_t pixels, bool may_be_padding,
                            Sink sink) {
  code_.vector_loop(channels_.count, lanes_, [&](const Dim& channel) {
    const auto index_of = [&](std::int64_t pixel) {
      return joined(line, {first + pixel, channels_.first + channel});
    };
    compute_block(mapped(count_from(0, pixels), index_of), may_be_padding, sink);
  });
}

/// Computes a vector of one line at each of these indices, with an accumulator for each.
void SlidingWindow::compute_block(const std::vector<Index>& outputs, bool may_be_padding, Sink sink) {
  const auto totals = mapped(outputs, [&](const Index&) { return elements_.accumulator(node_, lanes_); });
  const kernel::Summation summation = loops::summation_for(node_, code_, totals, product(domain_));
  for_each_outer_tap(outputs.front(), {}, [&](const Index& outer_taps, const Index& inputs) {
    summation.reserve(domain_[axis_]);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      for (std::int64_t tap = 0; tap < domain_[axis_].value(); ++tap) {
        const Index point = joined(joined(outer_taps, {tap}), inputs);
        const auto conditions =
            may_be_padding ? is_inside(axis_, outputs[i][axis_ + 1], tap) : std::vector<Dim>();
        code_.when(code_.all_nonnegative(conditions), [&] {
          elements_.accumulate(node_, node_.as<ops::Reduction>()->summand(outputs[i], point, types_),
                               totals[i]);
        });
      }
    }
  });
  code_.interleave(std::ssize(outputs), [&](std::int64_t i) {
    elements_.pin(node_.result(), summation.result(i));
    sink(outputs[i]);
  });
}

/// Loops over the other axes' taps that are not in the padding, and then over the input channels of a
/// convolution's group.
void SlidingWindow::for_each_outer_tap(const Index& line, const Index& taps, TapVisitor body) {
  const std::size_t axis = taps.size();
  if (axis == axis_)
    return code_.nest(part(domain_, axis_ + 1, domain_.size()),
                      [&](const Index& inputs) { body(taps, inputs); });
  const LoopRange inside = taps_inside(code_, node_, axis, line[axis + 1]);
  code_.loop(inside.count,
             [&](const Dim& tap) { for_each_outer_tap(line, joined(taps, {inside.first + tap}), body); });
}

}  // namespace ingot::cpu
