// Overlap-add by polyphase decomposition, one axis at a time. The pixels whose positions are equal modulo the
// stride are a sum of a few shifted rows of taps, so nothing is scattered. With stride 2 and 3 taps:
//
//     y[2i]     = x[0, i] + x[2, i - 1]
//     y[2i + 1] = x[1, i]
#include "frontend/lowerings/image/overlap_add.hpp"

#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::lowerings {
namespace {

/// Returns the distinct numbers of whole strides by which the taps of an axis shift a block. Returns none if
/// there are too many, since each becomes a few nodes.
Integers shifts_of(const Dim& taps, std::int64_t stride, std::int64_t dilation) {
  constexpr std::int64_t most_shifts = 16;
  if (!taps.is_constant()) return {};
  const Dim count = dilation >= stride ? taps : ceil_divide(span_of(taps, dilation), stride);
  if (count.value() > most_shifts) return {};
  return mapped(count_from(0, count.value()),
                [&](std::int64_t i) { return (Dim(i) * std::max(dilation, stride) / stride).value(); });
}

/// Folds the taps of the axes from `first` to `axis` into their positions. `x` is [batch, channels, taps of
/// the axes from `first` on..., pixels of the earlier axes..., positions...]. Each shift folds the earlier
/// axes of its own taps, so every sum has one reader, and all can share a kernel.
Term add_along(Term x, const ops::Window& window, const Shape& extents, std::size_t first, std::size_t axis) {
  constexpr std::int64_t taps_axis = 2;
  const std::int64_t own_axis = taps_axis + std::ssize(window.strides);
  const std::int64_t unfolded_taps_axis = taps_axis + static_cast<std::int64_t>(axis - first);
  const std::int64_t stride = window.strides[axis];
  const Dim& extent = extents[axis];
  const Dim steps = ceil_divide(window.before[axis] + extent, stride);
  const Term spread = ops::zero_stuffed(x, unfolded_taps_axis, window.dilations[axis]);
  Term phases;
  for (const std::int64_t shift : shifts_of(x.dim(unfolded_taps_axis), stride, window.dilations[axis])) {
    Term taps = ops::placed(spread, unfolded_taps_axis, Dim(-shift) * stride, stride);
    if (axis > first) taps = add_along(taps, window, extents, first, axis - 1);
    const Term term = ops::widened(ops::placed(taps, own_axis, shift, steps));
    phases = phases ? phases + term : term;
  }
  const Term interleaved = ops::move_axis(phases, taps_axis, own_axis);
  const Shape merged = joined(joined(part(interleaved.shape(), 0, own_axis - 1), {steps * stride}),
                              part(interleaved.shape(), own_axis + 1, interleaved.rank()));
  return ops::slice(ops::reshape(interleaved, merged), own_axis - 1, window.before[axis], extent);
}

/// The fallback, which adds one element at a time. `x` is [batch, channels, taps × positions].
Term add_by_scattering(Term x, const Shape& extents, const Shape& size, const ops::Window& window) {
  const Term taps = tap_positions(x.builder(), extents, size, window);
  const Shape planes = part(x.shape(), 0, 2);
  // One more pixel takes what falls on the padding.
  const Term sums = ops::scatter(zeros(x.builder(), x.dtype(), joined(planes, {product(extents) + 1})),
                                 as_axis(taps, 2, 3), x, 2, &ops::summing);
  return ops::reshape(ops::slice(sums, 2, 0, product(extents)), joined(planes, extents));
}

}  // namespace

Term overlap_add(Term blocks, const Shape& extents, const Shape& size, const ops::Window& window) {
  Shape positions;
  std::vector<std::size_t> shifts;
  bool has_few_shifts = true;
  for (std::size_t axis = 0; axis < size.size(); ++axis) {
    const Dim padded = window.before[axis] + extents[axis] + window.after[axis];
    positions.push_back((padded - span_of(size[axis], window.dilations[axis])) / window.strides[axis] + 1);
    shifts.push_back(shifts_of(size[axis], window.strides[axis], window.dilations[axis]).size());
    has_few_shifts = has_few_shifts && surely_at_most(0, window.before[axis]) && shifts.back() > 0;
  }
  blocks.builder().require_equal(blocks.dim(2), product(positions), "the image has another number of blocks");
  const Shape planes{blocks.dim(0), blocks.dim(1) / product(size)};
  if (!has_few_shifts) {
    const Term rows = ops::reshape(blocks, joined(planes, {product(size) * product(positions)}));
    return add_by_scattering(rows, extents, size, window);
  }
  Term image = ops::reshape(blocks, joined(joined(planes, size), positions));
  // Axes are folded together while their terms are few enough for one kernel.
  constexpr std::size_t most_terms = 9;
  for (std::size_t first = 0; first < size.size();) {
    std::size_t last = first;
    for (std::size_t terms = shifts[first]; last + 1 < size.size() && terms * shifts[last + 1] <= most_terms;)
      terms *= shifts[++last];
    image = add_along(image, window, extents, first, last);
    first = last + 1;
  }
  return ops::cast(image, blocks.dtype());
}

}  // namespace ingot::lowerings
