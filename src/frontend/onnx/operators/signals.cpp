// Fourier transforms and their windows and filter banks, computed in f64. A short transform is a product with
// a matrix. A long one of constant length splits into shorter ones, as in Cooley and Tukey's algorithm.
#include <cmath>
#include <numbers>

#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/positions.hpp"
#include "frontend/onnx/tensors.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

constexpr double tau = 2 * std::numbers::pi;

/// Complex numbers have their two parts on the last axis. Real ones have an axis of one there.
class Fourier {
 public:
  Fourier(graph::Builder& builder, bool is_inverse) : builder_(builder), sign_(is_inverse ? 1 : -1) {}

  /// The first `bins` frequencies of each row of [rows, length, parts], not normalized.
  Term transform(Term x, const Dim& bins) const {
    const Dim& rows = x.dim(0);
    const Dim& length = x.dim(1);
    const Dim& parts = x.dim(2);
    const std::int64_t outer = factor_of(length);
    if (outer == 1) {
      const Term matrix = ops::transpose(rotations(length, bins, length, parts), {0, 2, 1, 3});
      return ops::reshape(ops::matmul(ops::reshape(x, {rows, length * parts}),
                                      ops::reshape(matrix, {length * parts, bins * 2})),
                          {rows, bins, 2});
    }
    const Dim inner = length / outer;
    const Term columns = ops::transpose(ops::reshape(x, {rows, outer, inner, parts}), {0, 2, 1, 3});
    const Term first = transform(ops::reshape(columns, {rows * inner, outer, parts}), outer);
    const Term terms = ops::reshape(first, {rows, inner, outer, 2, 1}) * rotations(inner, outer, length, 2);
    const Term turned = ops::transpose(pick(ops::reduce(ops::summing, terms, {3}), 3, 0), {0, 2, 1, 3});
    const Term second = transform(ops::reshape(turned, {rows * outer, inner, 2}), inner);
    const Term in_order = ops::transpose(ops::reshape(second, {rows, outer, inner, 2}), {0, 2, 1, 3});
    return ops::slice(ops::reshape(in_order, {rows, length, 2}), 1, 0, bins);
  }

 private:
  /// The length of the transforms to do first, or 1 if splitting does not pay.
  static std::int64_t factor_of(const Dim& length) {
    constexpr std::int64_t longest_whole = 64;
    const std::int64_t known = length.constant().value_or(0);
    if (known <= longest_whole) return 1;
    auto factor = static_cast<std::int64_t>(std::sqrt(known));
    while (known % factor != 0) --factor;
    return factor;
  }

  /// [times, frequencies, parts, 2]: the real matrices that turn by time * frequency / period of a circle.
  /// Each entry is a cosine, since a sine is one a quarter of the circle away.
  Term rotations(const Dim& times, const Dim& frequencies, const Dim& period, const Dim& parts) const {
    const auto number = [&](const Dim& extent, std::int64_t axis) {
      return along(ops::iota(builder_, extent), axis, 4);
    };
    const Term quarters = number(times, 0) * number(frequencies, 1) * integer_of(builder_, 4 * sign_) +
                          (number(parts, 2) - number(2, 3)) * integer_of(builder_, period);
    const Term steps = counting(builder_, 4 * period, DType::f64);
    return ops::gather(ops::cos(steps * tau / dim_like(steps, 4 * period)), wrapped(quarters, 4 * period), 0);
  }

  graph::Builder& builder_;
  std::int64_t sign_;
};

Term read_signal(Term x) {
  if (x.rank() < 2) fail("it takes [..., samples, 1 or 2], not {}", x.type());
  x.builder().require_equal(
      (x.dim(-1) - 1) * (x.dim(-1) - 2), 0,
      fmt::format("the signal has shape {}; its last axis must be 1 (real) or 2 (complex)", x.shape()));
  return ops::cast(x, DType::f64);
}

/// Cuts each row of [rows, length, parts] to `length`, or fills it up with zeros.
Term with_length(Term x, const Dim& length) {
  return ops::pad(x, {0, 0, 0}, {0, length - x.dim(1), 0}, ops::scalar_like(x, 0));
}

/// The real signal that has the lower half of its spectrum in `x`, not normalized. Each frequency also stands
/// for its mirror image, unless it is its own.
Term real_signal(Term x, const Dim& length) {
  const Term frequency = along(ops::iota(x.builder(), length), 1, 3);
  const Term is_own_image = ops::equal(wrapped(frequency * 2, length), ops::scalar_like(frequency, 0));
  const Term half = with_length(with_length(x, length / 2 + 1), length);
  return ops::slice(Fourier(x.builder(), true).transform(ops::select(is_own_image, half, half * 2), length),
                    2, 0, 1);
}

Term transform_along(Node& node, Term x, std::int64_t axis) {
  const bool is_inverse = node.flag("inverse");
  const bool is_onesided = node.flag("onesided");
  const bool gives_reals = is_inverse && is_onesided;
  const Term given = node.optional(1);
  const Dim usual = gives_reals ? 2 * (x.dim(axis) - 1) : x.dim(axis);
  const Dim length = given ? read_dim(node, given, {1, dim_range.high}) : usual;

  const Term moved = ops::move_axis(x, axis, x.rank() - 2);
  const Shape others = part(moved.shape(), 0, x.rank() - 2);
  const Term rows = ops::reshape(moved, {product(others), x.dim(axis), x.dim(-1)});
  Term y = gives_reals ? real_signal(rows, length)
                       : Fourier(node.builder(), is_inverse)
                             .transform(with_length(rows, length), is_onesided ? length / 2 + 1 : length);
  if (is_inverse) y = y / dim_like(y, length);
  return ops::cast(ops::move_axis(ops::reshape(y, joined(others, {y.dim(1), y.dim(2)})), x.rank() - 2, axis),
                   node[0].dtype());
}

Term fourier(Node& node) {
  const Term x = read_signal(node[0]);
  const Term given = node.optional(2);
  const Term axis =
      given ? given : integer_of(node.builder(), node.opset() < 20 ? node.integer("axis", 1) : -2);
  return for_axis(node, axis, x.rank(), x.rank() - 1,
                  [&](std::int64_t chosen) { return transform_along(node, x, chosen); });
}

Term short_time_fourier(Node& node) {
  // PyTorch's exporter leaves out the last axis of a real signal, and ONNX Runtime accepts that.
  const Term signal = node[0];
  const Term x = read_signal(signal.rank() == 2 ? ops::reshape(signal, joined(signal.shape(), {1})) : signal);
  if (x.rank() != 3) fail("it takes [batch, samples] or [batch, samples, 1 or 2], not {}", x.type());
  const Dim step = read_dim(node, node[1], {1, dim_range.high});
  const Term window = node.optional(2);
  const Term given = node.optional(3);
  const Dim usual = window ? window.type().elements() : x.dim(1);
  const Dim length = given && !window ? read_dim(node, given, {1, dim_range.high}) : usual;
  if (given && window)
    node.builder().require_equal(read_dim(node, given), length, "frame_length is not the window's length");
  node.builder().require_at_most(length, x.dim(1), "a frame is longer than the signal");

  const Dim count = (x.dim(1) - length) / max(step, 1) + 1;
  const Term starts = along(ops::iota(node.builder(), count), 0, 2) * integer_of(node.builder(), step);
  Term frames = ops::gather(x, starts + ops::iota(node.builder(), length), 1);
  if (window) frames = frames * along(ops::cast(window, DType::f64), 0, 2);
  const Dim bins = node.flag("onesided", true) ? length / 2 + 1 : length;
  const Term spectra = Fourier(node.builder(), false)
                           .transform(ops::reshape(frames, {x.dim(0) * count, length, x.dim(2)}), bins);
  return ops::cast(ops::reshape(spectra, {x.dim(0), count, bins, 2}), node[0].dtype());
}

Term in_output_dtype(Node& node, Term x) {
  return ops::cast(x, to_dtype(node.integer("output_datatype", 1)));
}

/// The sum of the harmonics with these amplitudes, from the constant one up.
Term cosine_window(Node& node, const Reals& amplitudes) {
  const Dim size = read_dim(node, node[0]);
  const Term steps = counting(node.builder(), size, DType::f64);
  const Term angle = steps * tau / dim_like(steps, node.flag("periodic", true) ? size : size - 1);
  Term total = ops::scalar_like(angle, amplitudes[0]);
  for (std::size_t i = 1; i < amplitudes.size(); ++i)
    total = total + ops::cos(angle * static_cast<double>(i)) * amplitudes[i];
  return in_output_dtype(node, total);
}

/// Triangles whose corners lie on bins, at even steps of log(1 + hertz / 700).
Term mel_filters(Node& node) {
  const Dim filters = read_dim(node, node[0]);
  const Dim length = read_dim(node, node[1]);
  const auto real = [&](std::size_t input) { return ops::cast(as_scalar(node[input]), DType::f64); };
  const auto pitch = [&](std::size_t input) {
    return ops::log(real(input) / ops::scalar_like(real(input), 700) + 1);
  };
  const Term low = pitch(3);
  const Term pitches =
      counting(node.builder(), filters + 2, DType::f64) * (pitch(4) - low) / dim_like(low, filters + 2) + low;
  const Term corners = ops::floor((ops::exp(pitches) + -1) * 700 * dim_like(low, length + 1) / real(2));
  const Term peak = ops::slice(corners, 0, 1, filters);
  const Term bin = along(counting(node.builder(), length / 2 + 1, DType::f64), 0, 2);
  const Term foot = ops::select(ops::less(bin, peak), ops::slice(corners, 0, 0, filters),
                                ops::slice(corners, 0, 2, filters));
  const Term width = ops::maximum(ops::absolute(foot - peak), ops::scalar_like(low, 1));
  return in_output_dtype(node, linear_weight(ops::absolute(bin - peak) / width));
}

}  // namespace

Operators signal_operators() {
  return {
      {"BlackmanWindow", 17, [](Node& node) { return cosine_window(node, {0.42, -0.5, 0.08}); }},
      {"DFT", 17, fourier},
      {"HammingWindow", 17, [](Node& node) { return cosine_window(node, {25.0 / 46, -21.0 / 46}); }},
      {"HammingWindow", 29,
       [](Node& node) { return cosine_window(node, {node.real("alpha", 0.54), -node.real("beta", 0.46)}); }},
      {"HannWindow", 17, [](Node& node) { return cosine_window(node, {0.5, -0.5}); }},
      {"MelWeightMatrix", 17, mel_filters},
      {"STFT", 17, short_time_fourier},
  };
}

}  // namespace ingot::onnx
