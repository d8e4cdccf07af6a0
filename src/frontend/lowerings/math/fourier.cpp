// Every form of transform becomes one along the rows of [rows, length, parts]. A short row is multiplied by a
// matrix, and any other takes the operator `fourier`, which is an FFT.
#include "frontend/lowerings/math/fourier.hpp"

#include <numbers>

#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/irregular/fourier.hpp"

namespace ingot::lowerings {
namespace {

constexpr double tau = 2 * std::numbers::pi;

/// Up to this length, a product with a matrix is about as fast as an FFT, or faster.
constexpr std::int64_t longest_by_matrix = 64;

/// Computes `ops::fourier` by its definition, as one product in f64.
Term transform_by_matrix(Term x, const Dim& bins, bool is_inverse) {
  graph::Builder& builder = x.builder();
  const Dim& length = x.dim(1);
  const Dim& parts = x.dim(2);
  // The matrix is [length, parts, bins, 2]. Its entries come from one table, since a sine is a shifted
  // cosine.
  const auto iota_along = [&](const Dim& extent, std::int64_t axis) {
    return as_axis(ops::iota(builder, extent), axis, 4);
  };
  const Term quarters = iota_along(length, 0) * iota_along(bins, 2) * (is_inverse ? 4 : -4) +
                        (iota_along(parts, 1) - iota_along(2, 3)) * integer_of(builder, length);
  const Term entry = counting(builder, 4 * length, DType::f64);
  const Term matrix =
      ops::gather(ops::cos(entry * tau / dim_like(entry, 4 * length)), wrapped(quarters, 4 * length), 0);
  const Term sums = ops::matmul(ops::reshape(ops::cast(x, DType::f64), {x.dim(0), length * parts}),
                                ops::reshape(matrix, {length * parts, bins * 2}));
  return ops::reshape(is_inverse ? sums / dim_like(sums, length) : sums, {x.dim(0), bins, 2});
}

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

Term fourier_transform(Term x, const FourierTransform& how) {
  if (how.axis < 0 || how.axis >= x.rank() - 1) fail("{} has no samples along axis {}", x.type(), how.axis);
  expect_signal(x);
  const bool gives_reals = how.is_inverse && how.is_onesided;
  const Dim length = how.length.value_or(gives_reals ? 2 * (x.dim(how.axis) - 1) : x.dim(how.axis));
  const Dim bins = how.is_onesided && !how.is_inverse ? length / 2 + 1 : length;

  // `two_sided` doubles its operand, which could overflow in a narrower dtype.
  const Term floats = is_float(x.dtype()) && !gives_reals ? ops::widened(x) : ops::cast(x, DType::f64);
  const Term moved = ops::move_axis(floats, how.axis, x.rank() - 2);
  const Shape others = part(moved.shape(), 0, x.rank() - 2);
  Term y = ops::reshape(moved, {product(others), x.dim(how.axis), x.dim(-1)});
  y = gives_reals ? two_sided(y, length) : ops::placed(y, 1, 0, length);
  const bool is_short = length.is_constant() && length.value() <= longest_by_matrix;
  y = is_short ? transform_by_matrix(y, bins, how.is_inverse) : ops::fourier(y, bins, how.is_inverse);
  if (gives_reals) y = ops::slice(y, 2, 0, 1);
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
