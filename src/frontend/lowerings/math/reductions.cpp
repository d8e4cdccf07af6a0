#include "frontend/lowerings/math/reductions.hpp"

#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::lowerings {

Term log_sum_exp(Term x, const Integers& axes) {
  // Shifting by the greatest element keeps `exp` finite, but shifting by an infinity would give NaN.
  const Term top = ops::reduce(ops::maximizing, x, axes);
  const Term shift = keep(is_below(ops::absolute(top), infinity), top, 0);
  return ops::log(ops::reduce(ops::summing, ops::exp(x - shift), axes)) + shift;
}

Term log_softmax(Term x, std::int64_t axis) {
  const Term wide = ops::widened(x);
  const Term shifted = wide - ops::reduce(ops::maximizing, wide, {axis});
  // The greatest element adds exactly 1 to the sum. Leaving that out keeps the precision of a near certainty.
  const Term is_greatest = is_equal(shifted, 0);
  const Term ties = ops::reduce(ops::summing, keep(is_greatest, ops::scalar_like(wide, 1), 0), {axis}) - 1;
  const Term rest = ops::reduce(ops::summing, keep(ops::bit_not(is_greatest), ops::exp(shifted), 0), {axis});
  return ops::cast(shifted - ops::log1p(ties + rest), x.dtype());
}

Term position_of_extreme(Term x, const ops::Combiner& how, std::int64_t axis, bool takes_last) {
  x.builder().require_at_most(1, x.dim(axis), "the axis is empty");
  Term is_extreme = ops::equal(x, ops::reduce(how, x, {axis}));
  if (is_float(x.dtype())) is_extreme = ops::bit_or(is_extreme, is_nan(x));
  const Term positions = positions_along(x, axis);
  const Term candidates =
      ops::select(is_extreme, positions, integer_of(x.builder(), takes_last ? -1 : x.dim(axis)));
  return ops::reduce(takes_last ? ops::maximizing : ops::minimizing, candidates, {axis});
}

Term first_greatest(Term x, std::int64_t axis) {
  const Term is_greatest = ops::equal(x, ops::reduce(ops::maximizing, x, {axis}));
  const Term last = integer_of(x.builder(), x.dim(axis) - 1);
  return ops::reduce(ops::minimizing, ops::select(is_greatest, positions_along(x, axis), last), {axis});
}

Term scan(Term x, const ops::Combiner& how, const Scan& scan) {
  const auto in_order = [&](Term y) { return scan.is_reversed ? ops::reversed(y, scan.axis) : y; };
  const Term totals = ops::cumulate(how, in_order(x), scan.axis);
  if (!scan.is_exclusive) return in_order(totals);
  // Padding by 1 and -1 shifts the totals right and puts the identity first. For example, the sums
  // [1, 3, 6] become [0, 1, 3].
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  before[scan.axis] = 1;
  after[scan.axis] = -1;
  return in_order(ops::pad(totals, before, after, ops::scalar_like(x, &how == &ops::multiplying ? 1 : 0)));
}

Moments moments(Term x, const Integers& axes) {
  const Term mean = ops::mean(x, axes);
  const Term deviation = x - mean;
  return {mean, ops::mean(deviation * deviation, axes)};
}

Term inverse_rms(Term x, std::int64_t axis, double epsilon) {
  return 1 / ops::sqrt(ops::mean(x * x, count_from(axis, x.rank())) + epsilon);
}

Term normalize_groups(Term x, std::int64_t groups, double epsilon) {
  x.builder().require_equal(x.dim(1) % groups, 0, "the groups do not divide the channels");
  const Dim size = x.dim(1) / groups * product(part(x.shape(), 2, x.rank()));
  return ops::layer_norm(ops::reshape(x, {x.dim(0), groups, size}), 2, epsilon);
}

Term local_response_norm(Term x, const LocalResponse& how) {
  // As [batch, channels, pixels], the channels are the one spatial axis of a pool.
  const Term rows = merge_from(x, 2);
  const Term sums = ops::sum_pool(rows * rows, {how.size}, {{1}, {1}, {(how.size - 1) / 2}, {how.size / 2}});
  const Term base = sums * how.scale + how.bias;
  return ops::reshape(rows * ops::power(base, ops::scalar_like(x, -how.power)), x.shape());
}

}  // namespace ingot::lowerings
