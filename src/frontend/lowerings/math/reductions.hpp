// Reductions, scans and normalizations. As in Graph IR, reduced axes stay with extent 1, and `drop_axes`
// removes them.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

Term log_sum_exp(Term x, const Integers& axes);
Term log_softmax(Term x, std::int64_t axis);

/// Returns the first or the last position of the extreme that `how` finds: an argmax or an argmin. As in
/// NumPy, NaN is more extreme than any number.
Term position_of_extreme(Term x, const ops::Combiner& how, std::int64_t axis, bool takes_last = false);
/// A cheaper argmax, which gives the last position if there is a NaN.
Term first_greatest(Term x, std::int64_t axis);

struct Scan {
  std::int64_t axis;
  /// Whether each total leaves out the element at its own position.
  bool is_exclusive = false;
  bool is_reversed = false;
};
/// Running sums or products.
Term scan(Term x, const ops::Combiner& how, const Scan& scan);

struct Moments {
  Term mean;
  Term variance;  ///< of the population, without Bessel's correction
};
Moments moments(Term x, const Integers& axes);
/// Returns one over the root mean square of the axes from `axis` on.
Term inverse_rms(Term x, std::int64_t axis, double epsilon);

/// Normalizes groups of the channels of [batch, channels, ...], and returns [batch, groups, rest].
Term normalize_groups(Term x, std::int64_t groups, double epsilon);

/// AlexNet's `x / (bias + scale * sum(x²))^power`, where the sum is over `size` neighbouring channels.
struct LocalResponse {
  std::int64_t size;
  double bias;
  double scale;
  double power;
};
/// `x` is [batch, channels, ...].
Term local_response_norm(Term x, const LocalResponse& how);

}  // namespace ingot::lowerings
