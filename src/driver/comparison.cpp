#include "driver/comparison.hpp"

#include <cmath>

namespace ingot::driver {
namespace {

template <class Number>
std::optional<std::string> compare_elements(const std::vector<Number>& actual,
                                            const std::vector<Number>& expected, const Integers& shape,
                                            FunctionRef<bool(Number, Number)> agree) {
  std::vector<std::int64_t> wrong;
  for (std::int64_t i = 0; i < std::ssize(expected); ++i) {
    if (!agree(actual[i], expected[i])) wrong.push_back(i);
  }
  if (wrong.empty()) return std::nullopt;
  return fmt::format("differs in {} of {} elements; at {} it is {}, and the interpreter gives {}",
                     wrong.size(), expected.size(), unflatten(wrong[0], to_shape(shape)), actual[wrong[0]],
                     expected[wrong[0]]);
}

}  // namespace

double default_tolerance(DType dtype) {
  if (dtype == DType::f64) return 1e-9;
  return dtype == DType::f32 ? 1e-4 : 2e-2;
}

std::optional<std::string> compare(const Tensor& actual, const Tensor& expected,
                                   std::optional<double> tolerance) {
  if (actual.type() != expected.type()) {
    return fmt::format("is {}, and the interpreter gives {}", actual.type(), expected.type());
  }
  if (!is_float(expected.dtype())) {
    return compare_elements<std::int64_t>(actual.integers(), expected.integers(), expected.shape(),
                                          std::equal_to());
  }
  const std::vector<double> reference = expected.reals();
  double greatest = 0;
  for (const double value : reference) {
    if (std::isfinite(value)) greatest = std::max(greatest, std::abs(value));
  }
  const double margin = greatest * tolerance.value_or(default_tolerance(expected.dtype()));
  return compare_elements<double>(
      actual.reals(), reference, expected.shape(), [&](double left, double right) {
        return left == right || std::abs(left - right) <= margin || (std::isnan(left) && std::isnan(right));
      });
}

}  // namespace ingot::driver
