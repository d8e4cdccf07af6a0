// Operators that read or write elements by their positions: slices, pads, gathers, scatters and selections.
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/lowerings/indexing/selection.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::onnx {
namespace {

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
  const auto range = [&](std::int64_t i) { return SliceRange{axes[i], (*starts)[i], (*ends)[i], steps[i]}; };
  return slice_ranges(node.symbols(), x, mapped(count_from(0, std::ssize(axes)), range));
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
  return lowerings::split(x, axis, sizes);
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
  const auto mode = read_choice<std::optional<PadMode>>(
      node, "mode",
      {{"constant", {}}, {"reflect", PadMode::reflect}, {"edge", PadMode::edge}, {"wrap", PadMode::wrap}});
  if (!mode) return ops::pad(x, before, after, as_scalar(fill));
  for (const std::int64_t axis : axes) x = pad_from_inside(x, axis, before[axis], after[axis], *mode);
  return x;
}

Term center_crop_pad(Node& node) {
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

Term reverse_sequence(Node& node) {
  return reverse_sequences(node[0], node[1], node.integer("time_axis", 0), node.integer("batch_axis", 1));
}

Term trilu(Node& node) {
  const Term diagonal = node.has_input(1) ? as_scalar(node[1]) : integer_of(node.builder(), 0);
  return triangle(node[0], diagonal, node.flag("upper", true));
}

Scattering read_scattering(Node& node) {
  using enum Scattering;
  return read_choice<Scattering>(
      node, "reduction",
      {{"none", replace}, {"add", sum}, {"mul", product}, {"max", max}, {"min", min}, {"mean", mean}});
}

Term scatter_along(Node& node) {
  return scatter_elements(node[0], node[1], node[2], node.axis(node[0], 0), read_scattering(node));
}

Term tensor_scatter(Node& node) {
  const Term cache = node[0];
  const Term update = node[1];
  const std::int64_t axis = node.axis(cache, -2);
  if (axis == 0 || update.rank() != cache.rank())
    fail("{} cannot update axis {} of {}", update.type(), axis, cache.type());
  Term positions = as_axis(ops::iota(node.builder(), update.dim(axis)), axis, cache.rank());
  if (const Term starts = node.optional(2)) positions = positions + as_axis(starts, 0, cache.rank());
  const bool is_circular = node.choice("mode", {"linear", "circular"}) == "circular";
  if (is_circular) positions = wrapped(positions, cache.dim(axis));
  return ops::scatter(cache, positions, update, axis, nullptr, /*wraps=*/is_circular);
}

Terms top_elements(Node& node) {
  const Dim count = node.opset() < 10 ? node.integer("k") : read_dim(node.symbols(), node[1]);
  node.disregard({"sorted"});  // without it, any order will do
  return top_k(node[0], node.axis(node[0], -1), count, node.flag("largest", true));
}

Term compress(Node& node) {
  const Term x = node.has("axis") ? node[0] : flattened(node[0]);
  return ops::gather(x, true_positions(node.symbols(), node[1]), node.axis(x, 0));
}

Terms distinct(Node& node) {
  const Term x = node.has("axis") ? node[0] : flattened(node[0]);
  const Unique found = unique(node.symbols(), x, node.axis(x, 0), node.flag("sorted", true));
  return {found.values, found.first_positions, found.inverse, found.counts};
}

}  // namespace

Operators indexing_operators() {
  return {
      {"CenterCropPad", 18, center_crop_pad},
      {"Compress", 9, compress},
      {"Gather", 1, [](Node& node) { return ops::gather(node[0], node[1], node.axis(node[0], 0)); }},
      {"GatherElements", 11,
       [](Node& node) { return ops::gather_along(node[0], node[1], node.axis(node[0], 0)); }},
      {"GatherND", 11,
       [](Node& node) { return ops::gather_points(node[0], node[1], node.integer("batch_dims", 0)); }},
      {"NonZero", 9, [](Node& node) { return nonzero(node.symbols(), node[0]); }},
      {"Pad", 2, pad},
      {"ReverseSequence", 10, reverse_sequence},
      {"Scatter", 9, scatter_along},
      {"ScatterElements", 11, scatter_along},
      {"ScatterND", 11,
       [](Node& node) { return scatter_points(node[0], node[1], node[2], read_scattering(node)); }},
      {"Slice", 1, slice},
      {"Split", 2, split},
      {"TensorScatter", 24, tensor_scatter},
      {"TopK", 1, top_elements},
      {"Trilu", 14, trilu},
      {"Unique", 11, distinct},
  };
}

}  // namespace ingot::onnx
