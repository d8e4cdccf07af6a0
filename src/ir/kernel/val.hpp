// Overloaded arithmetic that emits Kernel IR: `a * b + 1` adds a multiplication and an addition to the
// operands' builder. A scalar is broadcast to the lanes of a vector operand, and a C++ literal takes the type
// of the other operand.
#pragma once

#include <concepts>
#include <variant>

#include "ir/kernel/ir.hpp"
#include "support/function_ref.hpp"

namespace ingot::kernel {

class Builder;

/// A handle to a Kernel IR value, or a C++ literal that has no type yet.
class Val {
 public:
  Val() = default;
  Val(Builder& builder, Id id) : builder_(&builder), content_(id) {}
  template <std::integral Integer>
  Val(Integer literal) : content_(static_cast<std::int64_t>(literal)) {}
  Val(double literal) : content_(literal) {}

  bool is_literal() const { return builder_ == nullptr; }
  Builder& builder() const { return *builder_; }
  Id id() const { return std::get<Id>(content_); }
  Type type() const;
  DType dtype() const { return type().dtype; }
  int lanes() const { return type().lanes; }

  /// Gives a literal this type, or broadcasts a value to its lanes. A value must already have the dtype.
  Val as(Builder& builder, Type type) const;

 private:
  Builder* builder_ = nullptr;
  std::variant<std::int64_t, double, Id> content_;
};

/// Integers wrap around. Integer division truncates, and division by zero divides by one.
Val operator+(Val left, Val right);
Val operator-(Val left, Val right);
Val operator*(Val left, Val right);
Val operator/(Val left, Val right);
Val operator%(Val left, Val right);
Val operator-(Val value);

Val operator&(Val left, Val right);
Val operator|(Val left, Val right);
Val operator^(Val left, Val right);
Val operator<<(Val left, Val right);
Val operator>>(Val left, Val right);
/// Logical on booleans, and bitwise on integers.
Val operator~(Val value);

Val operator==(Val left, Val right);
Val operator<(Val left, Val right);
Val operator<=(Val left, Val right);
inline Val operator!=(Val left, Val right) { return ~(left == right); }
inline Val operator>(Val left, Val right) { return right < left; }
inline Val operator>=(Val left, Val right) { return right <= left; }

/// At least one alternative must not be a literal.
Val select(Val condition, Val if_true, Val if_false);
Val multiply_add(Val left, Val right, Val addend);
/// See `Opcode::dot`. `left` may have only the lanes for one sum, and is then broadcast to all sums.
/// `rows` is 2 for the matrix form, and otherwise 1.
Val dot(Val left, Val right, Val sums, int rows);

/// `min` and `max` propagate NaN. Each is one instruction when `right` is a constant.
Val min(Val left, Val right);
Val max(Val left, Val right);
Val abs(Val value);
Val is_nan(Val value);
Val sqrt(Val value);
Val floor(Val value);
Val ceil(Val value);
Val round(Val value);

/// A conversion to a narrow dtype rounds or wraps to that format, and returns a value of its arithmetic
/// dtype.
Val convert(Val value, DType dtype);
/// If the dtypes differ in size, the number of lanes changes: a vector of 16 u32 becomes one of 64 u8.
Val bitcast(Val value, DType dtype);

Val any(Val truths);
Val take_lanes(Val vector, int first, int count = 1);
/// Shuffles vectors of one type: lane i is lane `picks[i]` of their concatenation, or undefined if that is
/// -1.
Val permute(const std::vector<Val>& vectors, const std::vector<int>& picks);
/// Looks up each byte of a vector in a table of 16 bytes, which have the same dtype.
Val look_up(Val positions, const std::vector<int>& table);
/// Reduces a vector to a scalar with a tree of `combine`. The number of lanes must be a power of two.
Val fold_lanes(Val vector, FunctionRef<Val(Val, Val)> combine);

/// Convert between the bits of a narrow dtype and a value of its arithmetic dtype.
Val widen(Val bits, DType narrow);
Val narrow(Val value, DType narrow);

}  // namespace ingot::kernel
