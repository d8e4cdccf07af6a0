#include "transform/rewrite/constants.hpp"

#include <bit>
#include <cmath>
#include <limits>

namespace ingot::passes {
namespace {

/// Returns a view of the same elements in address order and without broadcast axes. It is usually dense.
Tensor in_memory_order(const Tensor& tensor) {
  Integers axes = count_from(0, std::ssize(tensor.shape()));
  std::erase_if(axes,
                [&](std::int64_t axis) { return tensor.strides()[axis] == 0 && tensor.elements() > 0; });
  std::ranges::sort(axes, std::greater(), [&](std::int64_t axis) { return tensor.strides()[axis]; });
  return tensor.view(permuted(tensor.shape(), axes), permuted(tensor.strides(), axes));
}

template <class Real>
Real element_at(const std::byte* data, std::int64_t offset) {
  Real element;
  std::memcpy(&element, data + (offset * std::int64_t{sizeof(Real)}), sizeof(Real));
  return element;
}

/// Returns the element at a position in row-major order.
double real_at(const Tensor& tensor, std::int64_t position) {
  std::int64_t offset = 0;
  for (std::size_t axis = tensor.shape().size(); axis-- > 0; position /= tensor.shape()[axis])
    offset += position % tensor.shape()[axis] * tensor.strides()[axis];
  return tensor.dtype() == DType::f32 ? element_at<float>(tensor.data(), offset)
                                      : element_at<double>(tensor.data(), offset);
}

/// Compares magnitudes as integers, which is faster: without its sign, a float's bits grow with its
/// magnitude.
template <class Real, class Bits>
Magnitudes magnitudes_in(const Tensor& dense) {
  constexpr Bits all_but_sign = std::numeric_limits<Bits>::max() >> 1;
  Bits below_least = std::numeric_limits<Bits>::max();
  Bits greatest = 0;
  for (std::int64_t i = 0; i < dense.elements(); ++i) {
    const Bits magnitude = element_at<Bits>(dense.data(), i) & all_but_sign;
    below_least = std::min<Bits>(below_least, magnitude - 1);  // zero wraps around, and so is skipped
    greatest = std::max(greatest, magnitude);
  }
  if (greatest == 0) return {1, 1};
  return {std::bit_cast<Real>(below_least + 1), std::bit_cast<Real>(greatest)};
}

/// Returns the greatest power of two that divides a finite, nonzero number.
double lowest_bit(double number) {
  constexpr int digits = std::numeric_limits<double>::digits;
  int exponent = 0;
  const auto significand =
      static_cast<std::uint64_t>(std::ldexp(std::frexp(std::abs(number), &exponent), digits));
  return std::ldexp(1.0, exponent - digits + std::countr_zero(significand));
}

/// Whether a column's weights are multiples of one power of two, the unit, and add up to few enough units.
bool column_counts_exactly(const Tensor& weights, std::int64_t column) {
  // The limit leaves a few bits of an f32 for the inputs. Weights that were learned in bf16 exceed it.
  constexpr double most_units = 0x1p20;
  double unit = std::numeric_limits<double>::infinity();
  double total = 0;
  for (std::int64_t position = column; position < weights.elements(); position += weights.shape().back()) {
    const double weight = real_at(weights, position);
    if (weight == 0) continue;
    if (!std::isfinite(weight)) return false;
    unit = std::min(unit, lowest_bit(weight));
    total += std::abs(weight);
    if (total > most_units * unit) return false;
  }
  return total > 0;
}

}  // namespace

Magnitudes magnitudes_of(const Tensor& tensor) {
  const Tensor dense = in_memory_order(tensor).dense();
  return dense.dtype() == DType::f32 ? magnitudes_in<float, std::uint32_t>(dense)
                                     : magnitudes_in<double, std::uint64_t>(dense);
}

bool multiply_safely(const Tensor& left, const Tensor& right) {
  const Magnitudes first = magnitudes_of(left);
  const Magnitudes second = magnitudes_of(right);
  const auto is_normal = [&](double product) {
    return left.dtype() == DType::f32 ? std::isnormal(static_cast<float>(product)) : std::isnormal(product);
  };
  const double greatest = first.greatest * second.greatest;
  return is_normal(first.least * second.least) && is_normal(greatest) &&
         greatest <= std::max(first.greatest, 0x1p32);
}

bool are_powers_of_two(const Tensor& factors) {
  return std::ranges::all_of(factors.reals(), [](double factor) {
    return std::isnormal(factor) && lowest_bit(factor) == std::abs(factor);
  });
}

bool counts_exactly(const Tensor& weights) {
  return std::ranges::any_of(count_from(0, weights.shape().back()),
                             [&](std::int64_t column) { return column_counts_exactly(weights, column); });
}

bool masks_a_tap(const Tensor& weights, double greatest) {
  const std::int64_t tap_size = weights.shape().end()[-2] * weights.shape().back();
  const auto is_significant = [&](std::int64_t position) {
    return std::abs(real_at(weights, position)) > greatest * 0x1p-10;
  };
  for (std::int64_t first = 0; first < weights.elements(); first += tap_size) {
    std::int64_t position = first;
    while (position < first + tap_size && !is_significant(position)) ++position;
    if (position == first + tap_size) return true;
  }
  return false;
}

}  // namespace ingot::passes
