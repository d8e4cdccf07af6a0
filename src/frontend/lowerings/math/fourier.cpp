// A short transform is a product with a matrix. A long one splits into shorter ones by the Cooley-Tukey
// algorithm: for example, 400 points become 20 transforms of 20 points, twice over. A length that is dynamic,
// or has a large prime factor, becomes a convolution, by Bluestein's algorithm.
#include "frontend/lowerings/math/fourier.hpp"

#include <cmath>
#include <numbers>

#include "ir/ops/contraction/matmul.hpp"

namespace ingot::lowerings {
namespace {

constexpr double tau = 2 * std::numbers::pi;

/// Returns the length of the transforms that Cooley-Tukey does first, or 1 if splitting does not pay.
std::int64_t first_factor(const Dim& length) {
  constexpr std::int64_t longest_whole = 64;
  const std::int64_t known = length.constant().value_or(0);
  if (known <= longest_whole) return 1;
  auto factor = static_cast<std::int64_t>(std::sqrt(known));
  while (known % factor != 0) --factor;
  return factor;
}

/// Whether a length is constant, and has no prime factor whose matrix would be large.
bool is_smooth(const Dim& length) {
  constexpr std::int64_t largest_factor = 512;
  const std::int64_t outer = first_factor(length);
  if (outer > 1) return is_smooth(outer) && is_smooth(length / outer);
  return length.is_constant() && length.value() <= largest_factor;
}

/// Multiplies two tensors of shape [rows, length, 2].
Term complex_product(Term x, Term y) {
  const auto term = [&](std::int64_t i, std::int64_t j) {
    return ops::slice(x, 2, i, 1) * ops::slice(y, 2, j, 1);
  };
  return ops::concat({term(0, 0) - term(1, 1), term(0, 1) + term(1, 0)}, 2);
}

/// Transforms each row of [rows, length, parts] in one direction, without dividing by the length. `parts` is
/// 1 for real numbers and 2 for complex ones.
class RowTransform {
 public:
  RowTransform(graph::Builder& builder, bool is_inverse) : builder_(builder), sign_(is_inverse ? 1 : -1) {}

  /// Returns the first `bins` frequencies.
  Term cooley_tukey(Term x, const Dim& bins) const {
    const Dim& length = x.dim(1);
    const Dim& parts = x.dim(2);
    if (const std::int64_t outer = first_factor(length); outer > 1)
      return ops::slice(split(x, outer, length / outer), 1, 0, bins);
    const Term matrix = ops::transpose(twiddles(length, bins, length, parts), {0, 2, 1, 3});
    return ops::reshape(ops::matmul(ops::reshape(x, {x.dim(0), length * parts}),
                                    ops::reshape(matrix, {length * parts, bins * 2})),
                        {x.dim(0), bins, 2});
  }

  /// Since jk = (j² + k² - (k - j)²) / 2, the transform is a convolution with a chirp, between two products
  /// with its conjugate. The convolution is circular and of a square length, so one split computes it.
  Term bluestein(FreshSymbols& symbols, Term x, const Dim& bins) const {
    const Dim period = max(2 * x.dim(1), 1);
    const Term root = ops::ceil(ops::sqrt(ops::scalar_of(builder_, period, DType::f64)));
    const Dim side = read_dim(symbols, ops::cast(root, DType::i64), {1, 1 << 21});
    const Dim padded = side * side;
    const auto chirp = [&](Term positions, double direction) {
      const Term steps = as_axis(positions * positions * direction, 1, 4);
      return pick(rotations(steps, period, 1), 2, 0);
    };
    const Term indices = ops::iota(builder_, padded);
    const Term kernel =
        split(chirp(ops::minimum(indices, dim_like(indices, padded) - indices), -1), side, side);
    const Term rows = complex_product(ops::placed(x, 2, 0, 2), chirp(ops::iota(builder_, x.dim(1)), 1));
    const Term spectrum = complex_product(split(ops::placed(rows, 1, 0, padded), side, side), kernel);
    const Term convolved =
        RowTransform(builder_, sign_ < 0).split(spectrum, side, side) / dim_like(x, padded);
    return complex_product(ops::slice(convolved, 1, 0, bins), chirp(ops::iota(builder_, bins), 1));
  }

 private:
  /// One step of Cooley-Tukey, for a length of `outer * inner`: transforms of length `outer`, a product with
  /// twiddle factors, and transforms of length `inner`.
  Term split(Term x, const Dim& outer, const Dim& inner) const {
    const Dim& rows = x.dim(0);
    const Term columns = ops::transpose(ops::reshape(x, {rows, outer, inner, x.dim(2)}), {0, 2, 1, 3});
    const Term first = cooley_tukey(ops::reshape(columns, {rows * inner, outer, x.dim(2)}), outer);
    const Term terms = ops::reshape(first, {rows, inner, outer, 2, 1}) * twiddles(inner, outer, x.dim(1), 2);
    const Term rotated = ops::transpose(pick(ops::reduce(ops::summing, terms, {3}), 3, 0), {0, 2, 1, 3});
    const Term second = cooley_tukey(ops::reshape(rotated, {rows * outer, inner, 2}), inner);
    const Term in_order = ops::transpose(ops::reshape(second, {rows, outer, inner, 2}), {0, 2, 1, 3});
    return ops::reshape(in_order, {rows, x.dim(1), 2});
  }

  Term iota_along(const Dim& extent, std::int64_t axis) const {
    return as_axis(ops::iota(builder_, extent), axis, 4);
  }

  /// Returns the rotations by `time * frequency` steps, as [times, frequencies, parts, 2].
  Term twiddles(const Dim& times, const Dim& frequencies, const Dim& period, const Dim& parts) const {
    return rotations(iota_along(times, 0) * iota_along(frequencies, 1), period, parts);
  }

  /// Turns integers of shape [a, b, 1, 1] into the real matrices, [a, b, parts, 2], that rotate a number by
  /// `steps / period` of a circle. Every entry comes from one table, since a sine is a shifted cosine.
  Term rotations(Term steps, const Dim& period, const Dim& parts) const {
    const Term quarters = steps * integer_of(builder_, 4 * sign_) +
                          (iota_along(parts, 2) - iota_along(2, 3)) * integer_of(builder_, period);
    const Term entry = counting(builder_, 4 * period, DType::f64);
    return ops::gather(ops::cos(entry * tau / dim_like(entry, 4 * period)), wrapped(quarters, 4 * period), 0);
  }

  graph::Builder& builder_;
  std::int64_t sign_;
};

/// Extends a one-sided spectrum to one whose inverse has the signal as its real part. Each frequency is
/// doubled, since it also stands for its mirror image, unless it is its own.
Term two_sided(Term x, const Dim& length) {
  const Term frequency = as_axis(ops::iota(x.builder(), length), 1, 3);
  const Term is_own_mirror = is_equal(wrapped(frequency * 2, length), 0);
  const Term half = ops::placed(ops::placed(x, 1, 0, length / 2 + 1), 1, 0, length);
  return ops::select(is_own_mirror, half, half * 2);
}

}  // namespace

void expect_signal(Term x) {
  x.builder().require_equal(
      (x.dim(-1) - 1) * (x.dim(-1) - 2), 0,
      fmt::format("the signal has shape {}; its last axis must be 1 (real) or 2 (complex)", x.shape()));
}

Term fourier_transform(FreshSymbols& symbols, Term x, const FourierTransform& how) {
  if (how.axis < 0 || how.axis >= x.rank() - 1) fail("{} has no samples along axis {}", x.type(), how.axis);
  expect_signal(x);
  const bool gives_reals = how.is_inverse && how.is_onesided;
  const Dim length = how.length.value_or(gives_reals ? 2 * (x.dim(how.axis) - 1) : x.dim(how.axis));
  const Dim bins = how.is_onesided && !how.is_inverse ? length / 2 + 1 : length;

  const Term moved = ops::move_axis(ops::cast(x, DType::f64), how.axis, x.rank() - 2);
  const Shape others = part(moved.shape(), 0, x.rank() - 2);
  Term y = ops::reshape(moved, {product(others), x.dim(how.axis), x.dim(-1)});
  y = gives_reals ? two_sided(y, length) : ops::placed(y, 1, 0, length);
  const RowTransform rows(x.builder(), how.is_inverse);
  y = is_smooth(length) ? rows.cooley_tukey(y, bins) : rows.bluestein(symbols, y, bins);
  if (gives_reals) y = ops::slice(y, 2, 0, 1);
  if (how.is_inverse) y = y / dim_like(y, length);
  y = ops::reshape(y, joined(others, {y.dim(1), y.dim(2)}));
  return ops::cast(ops::move_axis(y, x.rank() - 2, how.axis), x.dtype());
}

Term cosine_window(graph::Builder& builder, const Dim& size, const std::vector<double>& amplitudes,
                   bool is_periodic) {
  const Term steps = counting(builder, size, DType::f64);
  const Term angle = steps * tau / dim_like(steps, is_periodic ? size : size - 1);
  Term total = ops::scalar_like(angle, amplitudes.at(0));
  for (std::size_t i = 1; i < amplitudes.size(); ++i)
    total = total + ops::cos(angle * static_cast<double>(i)) * amplitudes[i];
  return total;
}

}  // namespace ingot::lowerings
