// Rewrites a matmul or convolution of dequantized operands as one of their integers, with the zero-point
// expansion of gemmlowp (Jacob et al., 2018). If the zero points `a` and `b` do not vary along the depth,
//
//   Σ (x - a)(w - b)  =  Σ xw  -  a Σ w  -  b (Σ x - a·depth)
//
// Weights are usually constant and symmetric, and then all but the first term is a constant row. The terms
// may wrap around, as long as their sum fits. A convolution is padded with `a`, which represents 0.
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/quantize/dequantized.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::passes {
namespace {

using namespace ops;

/// An operand whose scale and zero point broadcast over the result.
struct Factor {
  Term integers;
  Term scale;
  Term zero;
};

std::optional<Factor> as_factor(const QuantizedValue& x, const Integers& depth_axes) {
  const Term scale = x.granularity.spread(x.scale, x.integers);
  const auto varies = [&](std::int64_t axis) { return with_rank(scale, x.integers.rank()).dim(axis) != 1; };
  if (!scale || std::ranges::any_of(depth_axes, varies)) return std::nullopt;
  const Term zero = is_all(x.zero, 0) ? scalar_like(x.zero, 0) : x.granularity.spread(x.zero, x.integers);
  return Factor{x.integers, scale, zero};
}

Term centred(const Factor& x, DType dtype) { return cast(x.integers, dtype) - cast(x.zero, dtype); }

/// Returns the most by which a quantized value can differ from its zero point.
double max_distance_from_zero_point(const Factor& x) {
  const double low = lowest_value(x.integers.dtype());
  const double high = highest_value(x.integers.dtype());
  const auto zero = splat_value(x.zero);
  return zero ? std::max(high - *zero, *zero - low) : high - low;
}

class IntegerProduct {
 public:
  IntegerProduct(Term y, const Factor& x, const Factor& weights, Integers depth_axes)
      : y_(y),
        x_(x),
        weights_(weights),
        depth_axes_(std::move(depth_axes)),
        depth_(product(permuted(weights.integers.shape(), depth_axes_))) {
    if (y.made_by<Conv>() != nullptr) convolution_ = *y.made_by<Conv>();
  }

  /// Whether no sum can overflow the accumulator, judging by the dtypes or else by the actual weights.
  bool fits_in(DType accumulator) const {
    const double largest_weight_sum = highest_value(accumulator) / max_distance_from_zero_point(x_);
    if (static_cast<double>(depth_.range().high) * max_distance_from_zero_point(weights_) <=
        largest_weight_sum)
      return true;
    const Term sums = precomputed(reduce(summing, absolute(centred(weights_, DType::f64)), depth_axes_));
    return all_elements(sums, [&](double sum) { return sum <= largest_weight_sum; });
  }

  Term sum_in(DType accumulator) {
    if (accumulator != DType::i32)
      return contract(y_, centred(x_, accumulator), centred(weights_, accumulator), false);
    if (convolution_) prepare_convolution();

    Term sums = multiply(weights_.integers);
    const Term a = cast(x_.zero, DType::i32);
    if (!is_all(x_.zero, 0))
      sums = sums + precomputed(negate(a) * precomputed(reduce(summing, cast(weights_.integers, DType::i32),
                                                               depth_axes_)));
    if (!is_all(weights_.zero, 0))
      sums = sums - cast(weights_.zero, DType::i32) *
                        (sums_of_rows() - a * scalar_of(y_.builder(), depth_, DType::i32));
    return sums;
  }

 private:
  void prepare_convolution() {
    // Each group would need its own row sums. Its weights are few, so subtract their zero points ahead.
    if (convolution_->groups > 1 && !is_all(weights_.zero, 0) && size_of(weights_.integers.dtype()) == 1) {
      weights_.integers = precomputed(centred(weights_, DType::i16));
      weights_.zero = scalar_like(weights_.integers, 0);
    }
    if (!is_all(x_.zero, 0)) x_.integers = padded_with_zero_point();
    convolution_->widens = true;
  }

  /// Pads the input with its zero point. `pad` takes one value, so if each sample has its own zero point, an
  /// exclusive or maps that to 0 before the padding, and back after it.
  Term padded_with_zero_point() {
    Window& window = convolution_->window;
    if (x_.zero.rank() == 0) return window.with_explicit_padding(x_.integers, x_.zero);
    if (!window.is_padded()) return x_.integers;
    return bit_xor(window.with_explicit_padding(bit_xor(x_.integers, x_.zero), scalar_like(x_.integers, 0)),
                   x_.zero);
  }

  Term multiply(Term weights) const {
    return convolution_ ? y_.builder().add(*convolution_, {x_.integers, weights})
                        : contract(y_, x_.integers, weights, true);
  }

  Term sums_of_rows() const {
    const Term x = x_.integers;
    if (!convolution_) return reduce(summing, cast(x, DType::i32), {x.rank() - 1});
    if (convolution_->groups > 1)
      return multiply(broadcast(scalar_like(weights_.integers, 1), weights_.integers.shape()));
    const Integers taps = *to_integers(part(weights_.integers.shape(), 0, x.rank() - 2));
    return sum_pool(reduce(summing, cast(x, DType::i32), {x.rank() - 1}), taps, convolution_->window);
  }

  Term y_;
  std::optional<Conv> convolution_;
  Factor x_;
  Factor weights_;
  Integers depth_axes_;
  Dim depth_;
};

}  // namespace

Term multiply_quantized(Term y) {
  if (y.made_by<Contraction>()->widens) return {};
  const auto left = QuantizedValue::of(y.operand(0));
  const auto right = QuantizedValue::of(y.operand(1));
  if (!left || !right || is_float(right->accumulator)) return {};

  const bool is_convolution = y.made_by<Conv>() != nullptr;
  const std::int64_t rank = right->integers.rank();
  const bool has_one_scale_per_sample =
      left->is_by_tensor() || (left->granularity.axis == 0 && left->granularity.block_size == 0);
  if (is_convolution && (!has_one_scale_per_sample || !to_integers(right->integers.shape()))) return {};
  const Integers depth_axes = count_from(is_convolution ? 0 : rank - 2, rank - 1);
  const auto x =
      as_factor(left->with_sign(size_of(left->integers.dtype()) == 2), {left->integers.rank() - 1});
  const auto weights = as_factor(right->with_sign(true), depth_axes);
  if (!x || !weights) return {};

  // Overflow matters only for a float result, since an integer product wraps around in any case.
  IntegerProduct product(y, *x, *weights, depth_axes);
  if (is_float(y.dtype()) && !product.fits_in(right->accumulator)) return {};
  const Term sums =
      cast(product.sum_in(is_float(y.dtype()) ? right->accumulator : y.dtype()), arithmetic_dtype(y.dtype()));
  const Term by_row = widened(x->scale);
  const Term by_column = widened(weights->scale);
  return cast(by_row.rank() == 0 ? sums * (by_row * by_column) : sums * by_column * by_row, y.dtype());
}

}  // namespace ingot::passes
