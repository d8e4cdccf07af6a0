#include "frontend/lowerings/indexing/movement.hpp"

namespace ingot::lowerings {
namespace {

/// Returns the permutation from [batch, channels, y, y in block, x, x in block] to the coarse image's order.
Integers into_depth(Term x, const PixelBlocks& blocks) {
  if (x.rank() != 4) fail("it takes [batch, channels, height, width], not {}", x.type());
  if (blocks.side < 1) fail("the block size {} is not positive", blocks.side);
  return blocks.has_channels_outermost ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4};
}

bool rules_out_zero(const graph::Requirement& requirement, const Dim& symbol) {
  if (!mentions(requirement.dim, symbol)) return false;
  const Dim at_zero = substitute(requirement.dim, symbol, 0);
  return (requirement.kind == graph::Requirement::Kind::zero ? prove_equal(0, at_zero)
                                                             : prove_at_most(0, at_zero)) == Proof::no;
}

/// Returns a dim that equals `dim` whenever the block's requirements hold, and may be far simpler. A symbol
/// that the requirements keep from being 0 is assumed positive. For example, given `n >= 1`, `max(n - 1, 0)`
/// becomes `n - 1`.
Dim simplify_by_requirements(const graph::Block& block, const Dim& dim) {
  const Dim predecessor = Dim::symbol("#predecessor");
  Dim result = dim;
  for (const Dim& symbol : symbols_of(dim)) {
    const auto excludes_zero = [&](const graph::Requirement& requirement) {
      return rules_out_zero(requirement, symbol);
    };
    if (symbol.range() != dim_range || std::ranges::none_of(block.requirements(), excludes_zero)) continue;
    // Substitution simplifies every atom again, this time knowing that the symbol is at least 1.
    result = substitute(substitute(result, symbol, predecessor + 1), predecessor, symbol - 1);
  }
  return result;
}

/// Maps positions, which are at least `-margin`, into an axis of `extent` elements.
Term mapped_inside(Term position, const Dim& margin, const Dim& extent, PadMode mode) {
  const auto number = [&](const Dim& value) { return integer_of(position.builder(), value); };
  if (mode == PadMode::edge) return ops::minimum(ops::maximum(position, number(0)), number(extent - 1));
  if (mode == PadMode::wrap) {
    // Adding whole periods keeps each position from being negative, which a gather would count from the end
    // of the uncropped axis.
    return wrapped(position + number(round_up(margin, max(extent, 1))), extent);
  }
  const Dim period = 2 * (extent - 1);
  const Term phase = wrapped(ops::absolute(position), period);
  return ops::minimum(phase, number(period) - phase);
}

}  // namespace

Term reshape_inferring(Term x, Shape shape, bool zero_copies) {
  // A symbolic dim stands for itself, as exporters intend. If it turns out to be a 0 that should have copied,
  // the run fails, because the elements do not fill the result.
  for (std::size_t axis = 0; zero_copies && axis < shape.size(); ++axis) {
    if (shape[axis] == 0) shape[axis] = x.dim(normalize_axis(axis, x.rank()));
  }
  if (std::ranges::count(shape, -1) > 1) fail("the shape {} has more than one -1", shape);
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    // The product includes the -1, which the negation cancels.
    const Dim others = -product(shape);
    if (others == 0) fail("the -1 in {} could stand for any dim", shape);
    const Dim elements = x.type().elements();
    const Dim exact = elements / others;
    *open = exact * others == elements ? exact : elements / max(others, 1);
  }
  return ops::reshape(x, shape);
}

Term reshape_inferring(FreshSymbols& symbols, Term x, Term shape, bool zero_copies) {
  if (const auto known = known_dims(shape)) return reshape_inferring(x, *known, zero_copies);
  const auto number = [&](const Dim& value) { return integer_of(x.builder(), value); };
  if (shape.rank() != 1 || !ops::is_small(shape.shape()))
    fail("a tensor of type {} is not a shape", shape.type());
  if (zero_copies) {
    Shape copied = x.shape();
    copied.resize(shape.dim(0).value(), 0);
    shape = ops::select(ops::equal(shape, number(0)), vector_of(x.builder(), copied), shape);
  }
  const Term is_inferred = ops::equal(shape, number(-1));
  const Term others = ops::reduce(ops::multiplying, ops::select(is_inferred, number(1), shape), {0});
  shape = ops::select(is_inferred, number(x.type().elements()) / ops::maximum(others, number(1)), shape);
  return ops::reshape(x, dims_in(symbols, shape, dim_range));
}

Term squeeze(Term x, const std::optional<Integers>& axes) {
  Shape kept;
  for (const std::int64_t axis : count_from(0, x.rank())) {
    const Dim& dim = x.dim(axis);
    if (axes ? contains(*axes, axis) : dim == 1) {
      x.builder().require_equal(dim, 1, fmt::format("axis {} of {} is not 1", axis, x.type()));
      continue;
    }
    kept.push_back(dim);
    if (axes) continue;
    x.builder().require_at_most(
        1, max(dim - 1, 1 - dim),
        fmt::format("without axes, the rank depends on whether {} is 1; fix that dim when compiling", dim));
  }
  return ops::reshape(x, kept);
}

Term tile(Term x, const Shape& repeats) {
  if (std::ssize(repeats) != x.rank()) fail("it has {} repeats for {}", repeats.size(), x.type());
  // Each axis that repeats gets a new axis in front, which is broadcast and then merged into it.
  Shape with_unit_axes;
  Shape repeated;
  Shape merged;
  for (const std::int64_t axis : count_from(0, x.rank())) {
    if (repeats[axis] != 1) {
      with_unit_axes.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    with_unit_axes.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    merged.push_back(repeats[axis] * x.dim(axis));
  }
  return ops::reshape(ops::broadcast(ops::reshape(x, with_unit_axes), repeated), merged);
}

Terms split(Term x, std::int64_t axis, const Shape& sizes) {
  Index starts{0};
  for (const Dim& size : sizes) starts.push_back(starts.back() + size);
  x.builder().require_equal(starts.back(), x.dim(axis),
                            fmt::format("parts of {} do not make up axis {} of {}", sizes, axis, x.type()));
  return mapped(count_from(0, std::ssize(sizes)),
                [&](std::int64_t i) { return ops::slice(x, axis, starts[i], sizes[i]); });
}

Term slice_ranges(FreshSymbols& symbols, Term x, const std::vector<SliceRange>& ranges) {
  graph::Builder& builder = x.builder();
  ops::Slice result(Index(x.rank(), 0), Index(x.rank(), 1), x.shape());
  for (const SliceRange& range : ranges) {
    const Dim& extent = x.dim(range.axis);
    // No axis is longer than this, so a longer step takes the same elements.
    const Dim step = clamp(range.step, -dim_range.high, dim_range.high);
    const Dim step_size = max(step, -step);
    builder.require_at_most(1, step_size, "a step is zero");
    // `forward` is 1 for a positive step, and otherwise 0. Going forward, the bounds lie in [0, extent], and
    // going backward in [-1, extent - 1].
    const Dim forward = clamp(step, 0, 1);
    const Dim start = clamp(from_start(range.start, extent), 0, extent - 1 + forward);
    const Dim end = clamp(from_start(range.end, extent), forward - 1, extent - 1 + forward);
    result.starts[range.axis] = simplify_by_requirements(builder.block(), start);
    result.steps[range.axis] = step;
    const Dim count = ceil_divide(max((end - start) * (2 * forward - 1), 0), max(step_size, 1));
    const Term length = integer_of(builder, simplify_by_requirements(builder.block(), count));
    result.shape[range.axis] = ops::read_dims(symbols, length, dim_range).front();
  }
  return builder.add(std::move(result), {x});
}

Term pad_from_inside(Term x, std::int64_t axis, const Dim& before, const Dim& after, PadMode mode) {
  if (before == 0 && after == 0) return x;
  const auto number = [&](const Dim& value) { return integer_of(x.builder(), value); };
  const Dim total = before + x.dim(axis) + after;
  const Dim extent = x.dim(axis) + min(before, 0) + min(after, 0);
  x.builder().require_at_most(min(total, 1), extent, "nothing is left to pad with");
  // Gathers `count` elements of the result from `first` on.
  const auto gathered = [&](const Dim& first, const Dim& count) {
    const Term position = ops::iota(x.builder(), count) + number(first - max(before, 0));
    return ops::gather(x, mapped_inside(position, max(before, 0), extent, mode) + number(max(-before, 0)),
                       axis);
  };
  if (axis != x.rank() - 1 || !surely_at_most(0, min(before, after))) return gathered(0, total);

  // A gather along the last axis moves one element at a time, so only the margins take one.
  Terms parts{x};
  if (before != 0) parts.insert(parts.begin(), gathered(0, before));
  if (after != 0) parts.push_back(gathered(total - after, after));
  return ops::concat(parts, axis);
}

Term triangle(Term x, Term diagonal, bool is_upper) {
  if (x.rank() < 2) fail("it takes matrices, not {}", x.type());
  const Term row = positions_along(x, -2);
  const Term offset = ops::iota(x.builder(), x.dim(-1)) - row;
  return keep(is_upper ? ops::less_equal(diagonal, offset) : ops::less_equal(offset, diagonal), x, 0);
}

Term reverse_sequences(Term x, Term lengths, std::int64_t time_axis, std::int64_t batch_axis) {
  const std::int64_t time = normalize_axis(time_axis, x.rank());
  const std::int64_t batch = normalize_axis(batch_axis, x.rank());
  if (time == batch) fail("its time_axis and batch_axis are the same");
  const Term length = as_axis(ops::reshape(lengths, {x.dim(batch)}), batch, x.rank());
  const Term step = as_axis(ops::iota(x.builder(), x.dim(time)), time, x.rank());
  const Term source = ops::select(ops::less(step, length), length - step + -1, step);
  return ops::gather_along(x, ops::broadcast(source, x.shape()), time);
}

Term depth_to_space(Term x, const PixelBlocks& blocks) {
  const Integers order = into_depth(x, blocks);
  const std::int64_t side = blocks.side;
  const Dim channels = x.dim(1) / side / side;
  const Term cut =
      ops::reshape(x, permuted(Shape{x.dim(0), channels, x.dim(2), side, x.dim(3), side}, order));
  return ops::reshape(ops::transpose(cut, inverse(order)),
                      {x.dim(0), channels, x.dim(2) * side, x.dim(3) * side});
}

Term space_to_depth(Term x, const PixelBlocks& blocks) {
  const Integers order = into_depth(x, blocks);
  const std::int64_t side = blocks.side;
  const Dim height = x.dim(2) / side;
  const Dim width = x.dim(3) / side;
  const Term cut = ops::reshape(x, {x.dim(0), x.dim(1), height, side, width, side});
  return ops::reshape(ops::transpose(cut, order), {x.dim(0), x.dim(1) * side * side, height, width});
}

}  // namespace ingot::lowerings
