// Operators that pick elements by their position.
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/positions.hpp"
#include "ir/graph/sharpening.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {
namespace {

/// A position among `extent`, where negative ones count from the end.
Dim from_start(const Dim& position, const Dim& extent) { return position - clamp(position, -1, 0) * extent; }

Term slice(Node& node) {
  const Term x = node[0];
  const auto starts = node.list("starts", 1);
  const auto ends = node.list("ends", 2);
  if (!starts || !ends) fail("it needs starts and ends");
  const Integers axes =
      node.axes(3, x.rank()).value_or(count_from(0, std::min(std::ssize(*starts), x.rank())));
  const Dims steps = node.list("steps", 4).value_or(Dims(axes.size(), 1));
  if (starts->size() != axes.size() || ends->size() != axes.size() || steps.size() != axes.size())
    fail("it needs one start, end and step for each of {} axes", axes.size());

  ops::Slice result(Index(x.rank(), 0), Index(x.rank(), 1), x.shape());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim& extent = x.dim(axes[i]);
    // No axis is longer than this, so a longer step takes the same elements.
    const Dim step = clamp(steps[i], -dim_range.high, dim_range.high);
    const Dim pace = max(step, -step);
    node.builder().require_at_most(1, pace, "a step is zero");
    // Going forward, the bounds lie in [0, extent], and going backward in [-1, extent - 1].
    const Dim forward = clamp(step, 0, 1);
    const Dim start = clamp(from_start((*starts)[i], extent), 0, extent - 1 + forward);
    const Dim end = clamp(from_start((*ends)[i], extent), forward - 1, extent - 1 + forward);
    result.starts[axes[i]] = sharpened(node.builder().block(), start);
    result.steps[axes[i]] = step;
    const Dim count = ceil_divide(max((end - start) * (2 * forward - 1), 0), max(pace, 1));
    const Term length = ops::scalar_of(node.builder(), sharpened(node.builder().block(), count), DType::i64);
    result.shape[axes[i]] = ops::read_dims(node.symbols(), length, dim_range).front();
  }
  return node.builder().add(std::move(result), {x});
}

/// Only from opset 18 on may the last part be smaller.
Dims equal_parts(Node& node, const Dim& extent) {
  const std::int64_t count = node.output_count();
  node.expect("num_outputs", count);
  Dims sizes(count, ceil_divide(extent, count));
  if (node.opset() >= 18) sizes.back() = extent - sizes.front() * (count - 1);
  return sizes;
}

Terms split(Node& node) {
  const Term x = node[0];
  const std::int64_t axis = node.axis(x, 0);
  if (node.output_count() == 0) fail("it has no outputs");
  const auto given = node.list("split", 1, dim_range);
  const Dims sizes = given ? *given : equal_parts(node, x.dim(axis));
  if (sizes.size() != node.output_count())
    fail("it has {} sizes for {} outputs", sizes.size(), node.output_count());
  Index starts{0};
  for (const Dim& size : sizes) starts.push_back(starts.back() + size);
  node.builder().require_equal(
      starts.back(), x.dim(axis),
      fmt::format("parts of {} do not make up axis {} of {}", sizes, axis, x.type()));
  return mapped(count_from(0, std::ssize(sizes)),
                [&](std::int64_t i) { return ops::slice(x, axis, starts[i], sizes[i]); });
}

/// Pads one axis with elements from inside it. Negative amounts crop, and they do so first.
Term extend(Term x, std::int64_t axis, const Dim& before, const Dim& after, std::string_view mode) {
  if (before == 0 && after == 0) return x;
  const auto number = [&](const Dim& value) { return ops::scalar_of(x.builder(), value, DType::i64); };
  const Dim total = before + x.dim(axis) + after;
  const Dim extent = x.dim(axis) + min(before, 0) + min(after, 0);
  x.builder().require_at_most(min(total, 1), extent, "nothing is left to pad with");
  const Term position = ops::iota(x.builder(), total) - number(max(before, 0));
  const auto pick = [&](Term kept) { return ops::gather(x, kept + number(max(-before, 0)), axis); };
  if (mode == "edge") return pick(ops::minimum(ops::maximum(position, number(0)), number(extent - 1)));
  if (mode == "wrap") {
    // Whole periods make each position positive. A negative one would count from the end before the crop.
    return pick(wrapped(position + number(round_up(max(before, 0), max(extent, 1))), extent));
  }
  const Dim period = 2 * (extent - 1);
  const Term phase = wrapped(ops::absolute(position), period);
  return pick(ops::minimum(phase, number(period) - phase));
}

Term pad(Node& node) {
  Term x = node[0];
  const Dims amounts = node.list("pads", 1, {-dim_range.high, dim_range.high}).value_or(Dims());
  const Integers axes = node.axes(3, x.rank()).value_or(count_from(0, x.rank()));
  if (amounts.size() != 2 * axes.size()) fail("it has {} pads for {} axes", amounts.size(), axes.size());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }

  const Term given = node.optional(2);
  const Term fill = given ? given : ops::scalar_like(x, node.real("value", 0));
  const std::string_view mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") return ops::pad(x, before, after, as_scalar(fill));
  for (const std::int64_t axis : axes) x = extend(x, axis, before[axis], after[axis], mode);
  return x;
}

Term center(Node& node) {
  const Term x = node[0];
  const Dims wanted = node.dims(node[1], dim_range);
  const Integers axes = node.axes(2, x.rank()).value_or(count_from(0, x.rank()));
  if (wanted.size() != axes.size()) fail("it has {} dims for {} axes", wanted.size(), axes.size());
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // The odd element is added or removed at the end.
    const Dim growth = wanted[i] - x.dim(axes[i]);
    before[axes[i]] = max(growth, 0) / 2 - max(-growth, 0) / 2;
    after[axes[i]] = growth - before[axes[i]];
  }
  return ops::pad(x, before, after, ops::scalar_like(x, 0));
}

Term reverse_sequences(Node& node) {
  const Term x = node[0];
  const std::int64_t time = normalize_axis(node.integer("time_axis", 0), x.rank());
  const std::int64_t batch = normalize_axis(node.integer("batch_axis", 1), x.rank());
  if (time == batch) fail("its time_axis and batch_axis are the same");
  const Term length = along(ops::reshape(node[1], {x.dim(batch)}), batch, x.rank());
  const Term step = along(ops::iota(node.builder(), x.dim(time)), time, x.rank());
  const Term source = ops::select(ops::less(step, length), length - step + -1, step);
  return ops::gather_along(x, ops::broadcast(source, x.shape()), time);
}

Term triangle(Node& node) {
  const Term x = node[0];
  if (x.rank() < 2) fail("it takes matrices, not {}", x.type());
  const Term row = ops::reshape(ops::iota(node.builder(), x.dim(-2)), {x.dim(-2), 1});
  const Term diagonal = ops::iota(node.builder(), x.dim(-1)) - row;
  const Term given = node.optional(1);
  const Term edge = given ? as_scalar(given) : ops::scalar_like(diagonal, 0);
  const Term is_kept =
      node.flag("upper", true) ? ops::less_equal(edge, diagonal) : ops::less_equal(diagonal, edge);
  return ops::select(is_kept, x, ops::scalar_like(x, 0));
}

}  // namespace

Operators indexing_operators() {
  return {
      {"CenterCropPad", 18, center},
      {"Gather", 1, [](Node& node) { return ops::gather(node[0], node[1], node.axis(node[0], 0)); }},
      {"GatherElements", 11,
       [](Node& node) { return ops::gather_along(node[0], node[1], node.axis(node[0], 0)); }},
      {"GatherND", 11,
       [](Node& node) { return ops::gather_points(node[0], node[1], node.integer("batch_dims", 0)); }},
      {"Pad", 2, pad},
      {"ReverseSequence", 10, reverse_sequences},
      {"Slice", 1, slice},
      {"Split", 2, split},
      {"Trilu", 14, triangle},
  };
}

}  // namespace ingot::onnx
