// Operators that move elements and compute nothing.
#include <bitset>

#include "frontend/lowerings/image/windows.hpp"
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::tflite {
namespace {

constexpr Range signed_dims{-dim_range.high, dim_range.high};

Term reshape(const Node& node) {
  // Old files have the shape as an option, and write a scalar's as [0]. Later ones may have it twice.
  const Integers option = node.options<schema::ReshapeOptions>().new_shape();
  Term shape;
  if (node.has(1) && node.stored(1).rank() == 1) {
    shape = ops::symbolic_values(node[1]) ? node.list(node.dims(1)) : ops::cast(node[1], DType::i64);
  } else {
    shape = node.list(option == Integers{0} ? Shape() : to_shape(option));
  }
  return reshape_inferring(node.symbols(), node[0], shape);
}

Term squeeze(const Node& node) {
  const Term x = node[0];
  const Integers axes = mapped(node.options<schema::SqueezeOptions>().squeeze_dims(),
                               [&](std::int64_t axis) { return normalize_axis(axis, x.rank()); });
  return lowerings::squeeze(x, axes.empty() ? std::nullopt : std::optional(axes));
}

Term transpose(const Node& node) {
  const Term x = node[0];
  return ops::transpose(
      x, mapped(node.integers(1), [&](std::int64_t axis) { return normalize_axis(axis, x.rank()); }));
}

Term concatenate(const Node& node) {
  const auto options = node.options<schema::ConcatenationOptions>();
  const Terms parts = node.inputs();
  return activated(ops::concat(parts, normalize_axis(options.axis(), parts[0].rank())),
                   options.fused_activation_function());
}

Term pack(const Node& node) {
  const std::int64_t axis =
      normalize_axis(node.options<schema::PackOptions>().axis(), node.stored(0).rank() + 1);
  return ops::concat(mapped(node.inputs(), [&](Term x) { return unsqueeze(x, axis); }), axis);
}

Terms split(const Node& node, Term x, std::int64_t axis, const Shape& sizes) {
  if (std::ssize(sizes) != node.output_count())
    fail("it has {} sizes for {} outputs", sizes.size(), node.output_count());
  return lowerings::split(x, axis, sizes);
}

Terms split_evenly(const Node& node) {
  const Term x = node[1];
  const std::int64_t axis = node.axis(0, x.rank());
  return split(node, x, axis, Shape(node.output_count(), x.dim(axis) / max(node.output_count(), 1)));
}

Terms split_by_sizes(const Node& node) {
  const Term x = node[0];
  const std::int64_t axis = node.axis(2, x.rank());
  Shape sizes = node.dims(1, {-1, dim_range.high});
  // A size of -1 takes the rest.
  Dim rest = x.dim(axis);
  for (const Dim& size : sizes) rest = rest - max(size, 0);
  for (Dim& size : sizes) size = max(size, 0) - min(size, 0) * rest;
  return split(node, x, axis, sizes);
}

Terms unpack(const Node& node) {
  const Term x = node[0];
  const std::int64_t axis = normalize_axis(node.options<schema::UnpackOptions>().axis(), x.rank());
  return mapped(split(node, x, axis, Shape(node.output_count(), 1)),
                [&](Term each) { return drop_axes(each, {axis}); });
}

Term slice(const Node& node) {
  const Term x = node[0];
  const Index starts = node.dims(1);
  Shape sizes = node.dims(2, {-1, dim_range.high});
  if (std::ssize(starts) != x.rank() || std::ssize(sizes) != x.rank())
    fail("it needs a start and a size for each axis of {}", x.type());
  // A size of -1 takes the rest.
  for (const std::int64_t axis : count_from(0, x.rank()))
    sizes[axis] = max(sizes[axis], 0) - min(sizes[axis], 0) * (x.dim(axis) - starts[axis]);
  return ops::slice(x, starts, Index(x.rank(), 1), sizes);
}

/// STRIDED_SLICE encodes a list of NumPy subscripts, such as `x[1:, ..., None, 3]`. Each mask has a bit for
/// each subscript.
Term strided_slice(const Node& node) {
  const auto options = node.options<schema::StridedSliceOptions>();
  const std::bitset<64> open_starts(options.begin_mask());
  const std::bitset<64> open_ends(options.end_mask());
  const std::bitset<64> ellipses(options.ellipsis_mask());
  const std::bitset<64> new_axes(options.new_axis_mask());
  const std::bitset<64> single_items(options.shrink_axis_mask());
  const bool ends_are_lengths = options.offset();
  Term x = node[0];
  const Index starts = node.dims(1, signed_dims);
  const Index ends = node.dims(2, signed_dims);
  const Integers steps = node.integers(3);
  if (starts.size() != steps.size() || ends.size() != steps.size() || steps.size() > highest_rank)
    fail("it has {} starts, {} ends and {} steps", starts.size(), ends.size(), steps.size());

  Shape shape;
  std::int64_t axis = 0;
  const auto keep_until = [&](std::int64_t end) {
    for (; axis < end; ++axis) shape.push_back(x.dim(axis));
  };
  for (const std::int64_t i : count_from(0, std::ssize(steps))) {
    if (ellipses[i]) {
      keep_until(x.rank() - std::ranges::count_if(count_from(i + 1, std::ssize(steps)),
                                                  [&](std::int64_t later) { return !new_axes[later]; }));
      continue;
    }
    if (new_axes[i]) {
      shape.emplace_back(1);
      continue;
    }
    const Dim extent = x.dim(normalize_axis(axis, x.rank()));
    const bool is_forward = steps[i] > 0;
    const Dim start = open_starts[i] ? Dim(is_forward ? 0 : -1) : starts[i];
    if (single_items[i]) {
      x = ops::slice(x, axis++, from_start(start, extent), 1);
      continue;
    }
    Dim end = ends_are_lengths ? starts[i] + ends[i] : ends[i];
    if (open_ends[i]) end = is_forward ? extent : -extent - 1;
    x = slice_ranges(node.symbols(), x, {{axis, start, end, steps[i]}});
    keep_until(axis + 1);
  }
  keep_until(x.rank());
  return ops::reshape(x, shape);
}

/// The padding or cropping before and after each axis of a tensor.
struct Margins {
  Shape before;
  Shape after;
};

/// Reads an input that has a pair (before, after) for each of `count` axes, from axis `first` on.
Margins read_margins(const Node& node, std::size_t input, std::int64_t first, std::int64_t count) {
  const std::int64_t rank = node.stored(0).rank();
  const std::vector<Dim> pairs = node.dims(input);
  if (std::ssize(pairs) != 2 * count || first + count > rank)
    fail("it has {} margins for {} of {} axes", pairs.size(), count, rank);
  Margins margins{Shape(rank, 0), Shape(rank, 0)};
  for (const std::int64_t i : count_from(0, count)) {
    margins.before[first + i] = pairs[2 * i];
    margins.after[first + i] = pairs[(2 * i) + 1];
  }
  return margins;
}

Term pad(const Node& node) {
  const Term x = node[0];
  const auto [before, after] = read_margins(node, 1, 0, x.rank());
  return ops::pad(x, before, after, node.has(2) ? as_scalar(node[2]) : ops::scalar_like(x, 0));
}

Term mirror_pad(const Node& node) {
  Term x = node[0];
  // The mode SYMMETRIC repeats the edge, which REFLECT leaves out.
  const schema::MirrorPadMode mode{node.options<schema::MirrorPadOptions>().mode()};
  const std::int64_t edge = mode == schema::MirrorPadMode::REFLECT ? 1 : 0;
  const auto [before, after] = read_margins(node, 1, 0, x.rank());
  for (const std::int64_t axis : count_from(0, x.rank())) {
    Terms parts{x};
    if (before[axis] != 0)
      parts.insert(parts.begin(), ops::slice(x, axis, before[axis] - 1 + edge, before[axis], -1));
    if (after[axis] != 0) parts.push_back(ops::slice(x, axis, x.dim(axis) - 1 - edge, after[axis], -1));
    x = ops::concat(parts, axis);
  }
  return x;
}

/// The operands of SPACE_TO_BATCH_ND and its inverse, which move each position in a block of pixels to its
/// own item of a larger batch.
struct Blocks {
  Integers block_sizes;
  /// The permutation that orders [batch, blocks, offset in block, ..., channels] as [offset in block...,
  /// batch, blocks..., channels].
  Integers into_batch;
  Margins margins;
};

Blocks read_blocks(const Node& node) {
  const Integers block_sizes = node.integers(1);
  const std::int64_t axes = std::ssize(block_sizes);
  if (axes != node.stored(0).rank() - 2 ||
      std::ranges::any_of(block_sizes, [](std::int64_t side) { return side < 1; }))
    fail("{} are not the sides of a block of {}", to_string(block_sizes), node.stored(0).type());
  const Integers in_block_axes = mapped(count_from(1, axes + 1), [](std::int64_t axis) { return 2 * axis; });
  const Integers rest = mapped(count_from(0, axes + 1), [](std::int64_t axis) { return (2 * axis) + 1; });
  return {block_sizes, joined(joined(in_block_axes, {0}), rest), read_margins(node, 2, 1, axes)};
}

Term space_to_batch(const Node& node) {
  const auto [block_sizes, into_batch, margins] = read_blocks(node);
  const Term x = ops::pad(node[0], margins.before, margins.after, ops::scalar_like(node[0], 0));
  Shape cut{x.dim(0)};
  Shape result{x.dim(0) * product(to_shape(block_sizes))};
  for (const std::int64_t i : count_from(0, std::ssize(block_sizes))) {
    result.push_back(x.dim(i + 1) / block_sizes[i]);
    cut = joined(cut, {result.back(), block_sizes[i]});
  }
  return ops::reshape(ops::transpose(ops::reshape(x, joined(cut, {x.dim(-1)})), into_batch),
                      joined(result, {x.dim(-1)}));
}

Term batch_to_space(const Node& node) {
  const auto [block_sizes, into_batch, margins] = read_blocks(node);
  const Term x = node[0];
  Shape whole = x.shape();
  whole[0] = x.dim(0) / product(to_shape(block_sizes));
  const Term cut = ops::reshape(x, joined(to_shape(block_sizes), whole));
  for (const std::int64_t i : count_from(0, std::ssize(block_sizes))) whole[i + 1] *= block_sizes[i];
  const Shape kept = mapped(count_from(0, x.rank()), [&](std::int64_t axis) {
    return whole[axis] - margins.before[axis] - margins.after[axis];
  });
  return ops::slice(ops::reshape(ops::transpose(cut, inverse(into_batch)), whole), margins.before,
                    Index(x.rank(), 1), kept);
}

template <class Options>
Operator between_space_and_depth(Term (*rearrange)(Term, const PixelBlocks&)) {
  return {[rearrange](const Node& node) {
    return channels_last(
        rearrange(channels_first(of_rank(node[0], 4)), {node.options<Options>().block_size()}));
  }};
}

Term reverse(const Node& node) {
  Term x = node[0];
  for (const std::int64_t axis : node.integers(1)) x = ops::reversed(x, normalize_axis(axis, x.rank()));
  return x;
}

Term reverse_sequences(const Node& node) {
  const auto options = node.options<schema::ReverseSequenceOptions>();
  return lowerings::reverse_sequences(node[0], ops::cast(node[1], DType::i64), options.seq_dim(),
                                      options.batch_dim());
}

Term gather(const Node& node) {
  const Term x = node[0];
  const Term positions = size_of(node[1].dtype()) < 4 ? ops::cast(node[1], DType::i32) : node[1];
  const std::int64_t axis = normalize_axis(node.options<schema::GatherOptions>().axis(), x.rank());
  std::int64_t batch_rank = node.options<schema::GatherOptions>().batch_dims();
  if (batch_rank < 0) batch_rank += positions.rank();
  if (batch_rank == 0) return ops::gather(x, positions, axis, /*wraps=*/false);
  if (batch_rank < 0 || batch_rank > std::min(axis, positions.rank()))
    fail("{} and {} cannot share {} batch axes", x.type(), positions.type(), batch_rank);

  // The positions become one axis, which is the same for all of the data's other axes.
  const Shape own = part(positions.shape(), batch_rank, positions.rank());
  const Shape outer = part(x.shape(), 0, axis);
  const Shape inner = part(x.shape(), axis + 1, x.rank());
  Shape index_shape = part(positions.shape(), 0, batch_rank);
  index_shape.resize(x.rank(), 1);
  index_shape[axis] = product(own);
  const Term all =
      ops::broadcast(ops::reshape(positions, index_shape), joined(joined(outer, {product(own)}), inner));
  return ops::reshape(ops::gather_along(x, all, axis, /*wraps=*/false), joined(joined(outer, own), inner));
}

/// DYNAMIC_UPDATE_SLICE. The starts are clamped so that the update fits.
Term update_slice(const Node& node) {
  const Term x = node[0];
  const Term update = of_rank(node[1], x.rank());
  const Index given = node.dims(2, signed_dims);
  if (std::ssize(given) != x.rank()) fail("it has {} starts for {}", given.size(), x.type());
  const auto start = [&](std::int64_t axis) { return clamp(given[axis], 0, x.dim(axis) - update.dim(axis)); };
  // The patch grows one axis at a time: it is scattered into a slice of `x` that is whole along that axis.
  Term patch = update;
  for (const std::int64_t axis : count_from(0, x.rank())) {
    if (update.dim(axis) == x.dim(axis)) continue;
    node.builder().require_at_most(update.dim(axis), x.dim(axis), "the update is larger than the tensor");
    Term around = x;
    for (const std::int64_t later : count_from(axis + 1, x.rank()))
      around = ops::slice(around, later, start(later), update.dim(later));
    const Term positions = positions_along(patch, axis) + integer_of(node.builder(), start(axis));
    patch = ops::scatter(around, ops::with_rank(positions, x.rank()), patch, axis);
  }
  return patch;
}

}  // namespace

Operators movement_operators() {
  using enum BuiltinOperator;
  return taking_any_kind({
      {BATCH_TO_SPACE_ND, {batch_to_space}},
      {BROADCAST_TO, {[](const Node& node) { return ops::broadcast(node[0], node.dims(1)); }}},
      {CONCATENATION, {concatenate}},
      {DEPTH_TO_SPACE, between_space_and_depth<schema::DepthToSpaceOptions>(depth_to_space)},
      {DYNAMIC_UPDATE_SLICE, {update_slice}},
      {EMBEDDING_LOOKUP,
       {[](const Node& node) { return ops::gather(node[1], node[0], 0, /*wraps=*/false); }}},
      {EXPAND_DIMS,
       {[](const Node& node) { return unsqueeze(node[0], node.axis(1, node.stored(0).rank() + 1)); }}},
      {GATHER, {gather}},
      {GATHER_ND,
       {[](const Node& node) { return ops::gather_points(node[0], node[1], 0, /*wraps=*/false); }}},
      {MIRROR_PAD, {mirror_pad}},
      {PACK, {pack}},
      {PAD, {pad}},
      {PADV2, {pad}},
      {RESHAPE, {reshape}},
      {REVERSE_SEQUENCE, {reverse_sequences}},
      {REVERSE_V2, {reverse}},
      {SLICE, {slice}},
      {SPACE_TO_BATCH_ND, {space_to_batch}},
      {SPACE_TO_DEPTH, between_space_and_depth<schema::SpaceToDepthOptions>(space_to_depth)},
      {SPLIT, {split_evenly}},
      {SPLIT_V, {split_by_sizes}},
      {SQUEEZE, {squeeze}},
      {STRIDED_SLICE, {strided_slice}},
      {TILE, {[](const Node& node) { return tile(node[0], node.dims(1)); }}},
      {TRANSPOSE, {transpose}},
      {UNPACK, {unpack}},
  });
}

}  // namespace ingot::tflite
