// Discrete Fourier transforms and their windows, computed in f64. The last axis of a signal holds the parts
// of each number: one if it is real, and two if it is complex.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

struct FourierTransform {
  /// An axis of the signal other than its last.
  std::int64_t axis;
  /// The signal is cut or padded with zeros to this length. By default, the axis gives the length.
  std::optional<Dim> length;
  /// The inverse transform divides by the length.
  bool is_inverse = false;
  /// Whether the signal is real, and its spectrum holds only the first `length / 2 + 1` frequencies.
  bool is_onesided = false;
};

/// Requires the last axis of `x` to have one or two parts.
void expect_signal(Term x);

/// Returns complex numbers, or real ones for a one-sided inverse, in the dtype of `x`.
Term fourier_transform(Term x, const FourierTransform& how);

/// Returns `sum(amplitudes[k] * cos(2π k n / period))` for n below `size`, as in Hann's and Blackman's
/// windows. The period is `size` if the window is periodic, and otherwise `size - 1`.
Term cosine_window(graph::Builder& builder, const Dim& size, const std::vector<double>& amplitudes,
                   bool is_periodic);

}  // namespace ingot::lowerings
