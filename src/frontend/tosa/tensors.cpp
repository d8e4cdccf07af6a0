// TOSA's operators that combine many elements: products, pools, reductions, resizing and Fourier transforms.
// Its feature maps are channels-last, as Ingot's are.
#include "frontend/lowerings/image/windows.hpp"
#include "frontend/lowerings/math/fourier.hpp"
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/lowerings/quantized/fixed_point.hpp"
#include "frontend/tosa/node.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/transposed_conv.hpp"

namespace ingot::tosa {
namespace {

using ops::cast;
using ops::scalar_like;

// Products

/// Returns an operand of a product, minus its zero point, in the dtype of the result.
Term factor(Node& node, Term x, std::size_t zero_point, std::string_view older_name) {
  const DType dtype = node.result_dtype();
  const Term zero = node.zero_point(zero_point, older_name, x.dtype());
  if (is_float(dtype)) {
    if (ops::splat_value(zero).value_or(0) != 0) fail("only integers may have a zero point");
    return cast(x, dtype);
  }
  return dtype == DType::i32 ? fixed_point::centred(x, zero) : cast(x, dtype) - cast(zero, dtype);
}

Term input(Node& node, std::int64_t rank) { return factor(node, of_rank(node[0], rank), 3, "input_zp"); }
Term weights(Node& node, Term arranged) { return factor(node, arranged, 4, "weight_zp"); }
Term plus_bias(Node& node, Term sums) { return plus_optional(sums, of_rank(node[2], 1)); }

/// `padding` names the attribute that holds a pair (before, after) for each axis.
ops::Window read_window(Node& node, std::size_t axes, std::string_view padding = "pad") {
  ops::Window window{node.integers("stride", axes),
                     node.has("dilation") ? node.integers("dilation", axes) : Integers(axes, 1)};
  const Integers pairs = node.integers(padding, 2 * axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    if (window.strides[axis] < 1 || window.dilations[axis] < 1) fail("strides and dilations are positive");
    window.before.emplace_back(pairs[2 * axis]);
    window.after.emplace_back(pairs[(2 * axis) + 1]);
  }
  return window;
}

/// Converts the weights from [outputs, taps..., inputs] to Graph IR's layout.
Term filter(Node& node, std::int64_t rank) {
  return weights(node, ops::move_axis(of_rank(node[1], rank), 0, rank - 1));
}

Term convolve(Node& node, std::int64_t axes) {
  const Term x = input(node, axes + 2);
  return plus_bias(node, ops::conv(x, filter(node, axes + 2), read_window(node, axes)));
}

Term convolve_depthwise(Node& node) {
  const Term x = input(node, 4);
  const Term given = of_rank(node[1], 4);
  const auto channels = given.dim(2).constant();
  if (!channels) fail("its weights have a dynamic number of channels");
  const Term merged = ops::reshape(given, {given.dim(0), given.dim(1), 1, given.dim(2) * given.dim(3)});
  return plus_bias(node, ops::conv(x, weights(node, merged), read_window(node, 2), *channels));
}

/// TOSA's `out_pad` adds to the result, whereas a window's padding is cut from it.
Term convolve_transposed(Node& node) {
  const Term x = input(node, 4);
  const Term taps = filter(node, 4);
  ops::Window window = read_window(node, 2, "out_pad");
  Shape extents;
  Shape added(4, 0);
  for (const std::int64_t axis : {0, 1}) {
    added[axis + 1] = max(window.before[axis], 0);
    window.before[axis] = max(-window.before[axis], 0);
    extents.push_back((x.dim(axis + 1) - 1) * window.strides[axis] + taps.dim(axis) - window.before[axis] +
                      window.after[axis]);
  }
  const Term y = ops::transposed_conv(x, taps, window, 1, extents);
  return plus_bias(node, ops::pad(y, added, Shape(4, 0), scalar_like(y, 0)));
}

Term multiply_matrices(Node& node) {
  const Term left = factor(node, node[0], 2, "a_zp");
  return ops::matmul(left, factor(node, node[1], 3, "b_zp"));
}

Term fully_connected(Node& node) {
  const Term x = input(node, 2);
  return plus_bias(node, ops::matmul(x, filter(node, 2)));
}

// Pools and reductions

/// Applies a minimum or maximum, whose identity is `worst`, to the first operand. If the node ignores NaN,
/// the result is NaN only where all the elements are.
Term extremes(Node& node, double worst, FunctionRef<Term(Term)> reduce) {
  const Term x = node[0];
  if (!ignores_nan(node)) return reduce(x);
  const Term wide = ops::widened(x);
  const Term is_all_nan = is_equal(reduce(keep(is_number(x), scalar_like(wide, 0), worst)), worst);
  const Term best = reduce(keep(is_number(x), wide, worst));
  return cast(keep(ops::bit_not(is_all_nan), best, std::numeric_limits<double>::quiet_NaN()), x.dtype());
}

Term extremes_along(Node& node, const ops::Combiner& how) {
  return extremes(node, &how == &ops::maximizing ? -infinity : infinity,
                  [&](Term x) { return ops::reduce(how, x, {node.axis()}); });
}

Term argmax(Node& node) {
  Term x = node[0];
  const std::int64_t axis = node.axis();
  const Term greatest = extremes_along(node, ops::maximizing);
  if (is_float(x.dtype())) {
    const Term both_nan = ops::bit_not(ops::bit_or(is_number(x), is_number(greatest)));
    x = cast(ops::bit_or(ops::equal(x, greatest), both_nan), DType::i32);
  }
  return drop_axes(cast(first_greatest(x, axis), node.result_dtype()), {axis});
}

Term max_pool(Node& node) {
  return extremes(node, -infinity,
                  [&](Term x) { return ops::max_pool(x, node.integers("kernel", 2), read_window(node, 2)); });
}

/// Padding does not count toward a window's size. A sum of integers is multiplied by the reciprocal of that
/// size, in 31-bit fixed point.
Term average_pool(Node& node) {
  const Term x = of_rank(node[0], 4);
  const Integers size = node.integers("kernel", 2);
  const ops::Window window = read_window(node, 2);
  if (is_float(x.dtype())) return channels_last(lowerings::average_pool(channels_first(x), {size, window}));
  const Term sums =
      ops::sum_pool(fixed_point::centred(x, node.zero_point(1, "input_zp", x.dtype())), size, window);
  const Term one = integer_of(node.builder(), 1);
  const Term counts = window.is_padded()
                          ? ops::sum_pool(ops::broadcast(one, {1, x.dim(1), x.dim(2), 1}), size, window)
                          : integer_of(node.builder(), product(to_shape(size)));
  const Term bits = fixed_point::bit_length(counts - 1);
  const Term means = fixed_point::scale(sums, ops::shift_left(one + 0x1p30, bits) / counts, bits + 30);
  return fixed_point::saturate(means + node.zero_point(2, "output_zp", DType::i64), x.dtype());
}

/// A TOSA reduction has one axis, so exporters write several in a row. This merges them into one.
auto reduction(const ops::Combiner& how) {
  return [&](Node& node) {
    const auto* earlier = node[0].made_by<ops::Reduce>();
    const std::int64_t axis = node.axis();
    if (earlier == nullptr || &earlier->how != &how || contains(earlier->axes, axis))
      return ops::reduce(how, node[0], {axis});
    return ops::reduce(how, node[0].operand(0), joined(earlier->axes, {axis}));
  };
}

// Resizing

/// Output pixel `i` lies `(i * step + offset) / unit` pixels into the input.
struct Sampling {
  Dim unit;
  Dim step;
  Dim offset;
  Dim border;
};

/// Resizes one axis. As TOSA specifies, linear interpolation of integers does not divide by `unit`.
Term resize_along(Term x, std::int64_t axis, const Sampling& sampling, bool is_nearest) {
  graph::Builder& builder = x.builder();
  const auto number = [&](const Dim& value) { return integer_of(builder, value); };
  const auto& [unit, step, offset, border] = sampling;
  builder.require_at_most(1, min(unit, step), "its scale is not positive");
  builder.require_at_most(-unit, offset, "its offset is more than a pixel before the image");
  const Dim count = max(((x.dim(axis) - 1) * unit - offset + border) / max(step, 1) + 1, 0);
  // Positions count from one pixel before the image, so none is negative and division rounds down.
  const Term position = ops::iota(builder, count) * number(step) + number(offset + unit);
  const Term next = position / number(unit);
  const Term fraction = position - next * number(unit);
  const auto pixels = [&](Term index) {
    return ops::gather(x, ops::minimum(ops::relu(index), number(x.dim(axis) - 1)), axis);
  };
  if (is_nearest) return pixels(ops::select(ops::less(fraction * 2, number(unit)), next - 1, next));

  const auto weighed = [&](Term index, Term share) {
    const Term weight = along(cast(share, x.dtype()), axis, x.rank());
    return pixels(index) * (is_float(x.dtype()) ? weight / cast(number(unit), x.dtype()) : weight);
  };
  const Term first = weighed(next - 1, number(unit) - fraction);
  return first + weighed(next, fraction);
}

Term resize(Node& node) {
  const bool is_nearest = node.choice("mode", {"NEAREST_NEIGHBOR", "BILINEAR"}) == "NEAREST_NEIGHBOR";
  const Shape scale = node.dims(1, "scale", 4);
  const Shape offset = node.dims(2, "offset", 2);
  const Shape border = node.dims(3, "border", 2);
  const DType dtype = node.result_dtype();
  Term x = cast(of_rank(node[0], 4), is_nearest ? dtype : arithmetic_dtype(dtype));
  for (const std::int64_t axis : {0, 1})
    x = resize_along(x, axis + 1, {scale[2 * axis], scale[(2 * axis) + 1], offset[axis], border[axis]},
                     is_nearest);
  return cast(x, dtype);
}

// Fourier transforms

/// Transforms a real part and an optional imaginary one. A real signal gives the first half of its spectrum.
Terms fourier(const Terms& parts) {
  Term y = ops::concat(mapped(parts, [](Term x) { return unsqueeze(of_rank(x, 3), 3); }), 3);
  y = fourier_transform(y, {.axis = 2, .is_onesided = parts.size() == 1});
  y = fourier_transform(y, {.axis = 1});
  return {pick(y, 3, 0), pick(y, 3, 1)};
}

/// The inverse is not scaled, and so is the transform with real and imaginary parts exchanged.
Terms complex_fourier(Node& node) {
  const Integers order = node.flag("inverse") ? Integers{1, 0} : Integers{0, 1};
  return permuted(fourier(permuted(Terms{node[0], node[1]}, order)), order);
}

}  // namespace

Operators tensor_operators() {
  return {
      {"argmax", argmax},
      {"avg_pool2d", average_pool},
      {"conv2d", [](Node& node) { return convolve(node, 2); }},
      {"conv3d", [](Node& node) { return convolve(node, 3); }},
      {"depthwise_conv2d", convolve_depthwise},
      {"fft2d", complex_fourier},
      {"fully_connected", fully_connected, Version::older},
      {"matmul", multiply_matrices},
      {"max_pool2d", max_pool},
      {"reduce_all", reduction(ops::minimizing)},
      {"reduce_any", reduction(ops::maximizing)},
      {"reduce_max", [](Node& node) { return extremes_along(node, ops::maximizing); }},
      {"reduce_min", [](Node& node) { return extremes_along(node, ops::minimizing); }},
      {"reduce_prod", reduction(ops::multiplying), Version::older},
      {"reduce_product", reduction(ops::multiplying)},
      {"reduce_sum", reduction(ops::summing)},
      {"resize", resize},
      {"rfft2d", [](Node& node) { return fourier({node[0]}); }},
      {"transpose_conv2d", convolve_transposed},
  };
}

}  // namespace ingot::tosa
