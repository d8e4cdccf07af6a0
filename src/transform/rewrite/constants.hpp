// Tests of a constant's values. A rule that changes weights runs these first, to make sure that it changes
// only rounding (docs/reference/numerics.md). Every tensor here must be f32 or f64.
#pragma once

#include "support/tensor.hpp"

namespace ingot::passes {

/// The least and the greatest magnitude among a tensor's nonzero elements. The greatest is NaN if any element
/// is, and both are 1 if all are zero.
struct Magnitudes {
  double least;
  double greatest;
};
Magnitudes magnitudes_of(const Tensor& tensor);

/// Whether every product of an element of `left` with one of `right` is zero or a normal number of their
/// dtype, so that none overflows and none loses digits to underflow. Nor may `left` grow beyond 2^32: the
/// terms of a sum with such weights could overflow where the scaled sum does not.
bool multiply_safely(const Tensor& left, const Tensor& right);

/// Whether multiplying by these factors is exact.
bool are_powers_of_two(const Tensor& factors);

/// Whether some column of a contraction's weights, along their last axis, sums small integers exactly. A
/// kernel of ones, a Sobel filter and a binomial blur do, and learned weights do not.
bool counts_exactly(const Tensor& weights);

/// Whether all of a convolution's weights at some tap are zero, or tiny compared with `greatest`, the
/// greatest magnitude of any weight.
bool masks_a_tap(const Tensor& weights, double greatest);

}  // namespace ingot::passes
