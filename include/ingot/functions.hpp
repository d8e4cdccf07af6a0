// Functions on the values of a builder. They have NumPy's names, and broadcast as NumPy does, but they never
// promote a dtype: use `cast`.
#pragma once

#include <cstdint>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/builder.hpp"

namespace ingot::inline v1 {

/// A value, or a number, which takes the dtype of the value that it is combined with.
class Operand {
 public:
  Operand(Value value) : value_(std::move(value)) {}
  template <std::integral Integer>
  Operand(Integer number) : value_(static_cast<std::int64_t>(number)) {}
  template <std::floating_point Real>
  Operand(Real number) : value_(static_cast<double>(number)) {}

 private:
  friend struct Internals;

  std::variant<Value, std::int64_t, double> value_;
};

using Axes = std::vector<std::int64_t>;

Value operator+(const Operand& x, const Operand& y);
Value operator-(const Operand& x, const Operand& y);
Value operator*(const Operand& x, const Operand& y);
Value operator/(const Operand& x, const Operand& y);
Value operator-(const Value& x);
Value operator<(const Operand& x, const Operand& y);
Value operator<=(const Operand& x, const Operand& y);
Value operator>(const Operand& x, const Operand& y);
Value operator>=(const Operand& x, const Operand& y);
Value equal(const Operand& x, const Operand& y);
Value minimum(const Operand& x, const Operand& y);
Value maximum(const Operand& x, const Operand& y);
Value power(const Operand& x, const Operand& y);
Value where(const Value& condition, const Operand& if_true, const Operand& if_false);

Value cast(const Value& x, DType dtype);
Value abs(const Value& x);
Value sqrt(const Value& x);
Value exp(const Value& x);
Value log(const Value& x);
Value tanh(const Value& x);
Value erf(const Value& x);
Value sigmoid(const Value& x);
Value relu(const Value& x);
Value gelu(const Value& x);

Value matmul(const Value& x, const Value& y);
Value softmax(const Value& x, std::int64_t axis = -1);
/// Normalizes to mean 0 and variance 1 over the axes from `axis` on.
Value layer_norm(const Value& x, std::int64_t axis = -1, double epsilon = 1e-5);

Value sum(const Value& x, const Axes& axes, bool keep_dims = false);
Value mean(const Value& x, const Axes& axes, bool keep_dims = false);
Value max(const Value& x, const Axes& axes, bool keep_dims = false);
Value min(const Value& x, const Axes& axes, bool keep_dims = false);

/// One dim may be -1, and is then inferred from the others.
Value reshape(const Value& x, const Extents& shape);
Value transpose(const Value& x, const Axes& permutation);
Value broadcast_to(const Value& x, const Extents& shape);
/// Takes the positions [begin, end) along one axis.
Value slice(const Value& x, std::int64_t axis, const Extent& begin, const Extent& end);
Value concatenate(const std::vector<Value>& parts, std::int64_t axis = 0);
Value take(const Value& x, const Value& positions, std::int64_t axis = 0);

}  // namespace ingot::inline v1
