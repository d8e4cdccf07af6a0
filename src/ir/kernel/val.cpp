#include "ir/kernel/val.hpp"

#include <algorithm>
#include <bit>
#include <limits>

#include "ir/kernel/builder.hpp"

namespace ingot::kernel {
namespace {

/// Gives all operands one type, by typing literals and broadcasting scalars.
std::vector<Val> unify(std::vector<Val> operands, int lanes = 1) {
  const auto typed = std::ranges::find_if(operands, [](Val operand) { return !operand.is_literal(); });
  invariant(typed != operands.end(), "an operation has only literals for operands");
  Builder& builder = typed->builder();
  Type type = typed->type();
  for (const Val operand : operands) lanes = std::max(lanes, operand.is_literal() ? 1 : operand.lanes());
  type.lanes = lanes;
  for (Val& operand : operands) operand = operand.as(builder, type);
  return operands;
}

Val arithmetic(Opcode opcode, std::vector<Val> operands) {
  operands = unify(std::move(operands));
  return operands[0].builder().emit(opcode, operands[0].type(), operands);
}

Val compare(Opcode opcode, Val left, Val right) {
  const std::vector<Val> operands = unify({left, right});
  return operands[0].builder().emit(opcode, {DType::boolean, operands[0].lanes()}, operands);
}

bool is_constant(Val value) { return value.is_literal() || value.builder().constant_of(value).has_value(); }

Val divide(Opcode opcode, Val left, Val right) {
  const std::vector<Val> operands = unify({left, right});
  const Val dividend = operands[0];
  const Val divisor = operands[1];
  if (is_float(dividend.dtype()) || divisor.builder().constant_of(divisor).value_or(0) > 0) {
    return arithmetic(opcode, operands);
  }
  if (!is_signed_integer(dividend.dtype())) return arithmetic(opcode, {dividend, max(divisor, 1)});
  // Dividing the least integer by -1 also traps.
  const Val result = arithmetic(opcode, {dividend, select((divisor == 0) | (divisor == -1), 1, divisor)});
  return select(divisor == -1, -result, result);
}

/// Returns NaN if `other` is one, and otherwise `chosen`. Were it to return `other` itself, LLVM would merge
/// the select with the one that made `chosen`, and lose the processor's instruction for a maximum.
Val unless_nan(Val other, Val chosen) {
  if (!is_float(chosen.dtype()) || is_constant(other)) return chosen;
  return select(is_nan(other), std::numeric_limits<double>::quiet_NaN(), chosen);
}

}  // namespace

Type Val::type() const { return builder_->instruction(*this).type; }

Val Val::as(Builder& builder, Type type) const {
  Val scalar = *this;
  if (const auto* integer = std::get_if<std::int64_t>(&content_))
    scalar = builder.integer(type.dtype, *integer);
  if (const auto* real = std::get_if<double>(&content_)) scalar = builder.real(type.dtype, *real);
  invariant(scalar.dtype() == type.dtype, "operands in a kernel differ in dtype");
  return scalar.lanes() == type.lanes ? scalar : builder.emit(Opcode::splat, type, {scalar});
}

Val operator+(Val left, Val right) { return arithmetic(Opcode::add, {left, right}); }
Val operator-(Val left, Val right) { return arithmetic(Opcode::subtract, {left, right}); }
Val operator*(Val left, Val right) { return arithmetic(Opcode::multiply, {left, right}); }
Val operator/(Val left, Val right) { return divide(Opcode::divide, left, right); }
Val operator%(Val left, Val right) { return divide(Opcode::remainder, left, right); }
Val operator-(Val value) { return (is_float(value.dtype()) ? Val(-0.0) : Val(0)) - value; }

Val operator&(Val left, Val right) { return arithmetic(Opcode::bit_and, {left, right}); }
Val operator|(Val left, Val right) { return arithmetic(Opcode::bit_or, {left, right}); }
Val operator^(Val left, Val right) { return arithmetic(Opcode::bit_xor, {left, right}); }
Val operator<<(Val left, Val right) { return arithmetic(Opcode::shift_left, {left, right}); }
Val operator>>(Val left, Val right) { return arithmetic(Opcode::shift_right, {left, right}); }
Val operator~(Val value) { return value ^ -1; }

Val operator==(Val left, Val right) { return compare(Opcode::equal, left, right); }
Val operator<(Val left, Val right) { return compare(Opcode::less, left, right); }
Val operator<=(Val left, Val right) { return compare(Opcode::less_equal, left, right); }

Val select(Val condition, Val if_true, Val if_false) {
  const std::vector<Val> choices = unify({if_true, if_false}, condition.lanes());
  Builder& builder = condition.builder();
  return builder.emit(Opcode::select, choices[0].type(),
                      {condition.as(builder, {DType::boolean, choices[0].lanes()}), choices[0], choices[1]});
}

Val multiply_add(Val left, Val right, Val addend) {
  const std::vector<Val> operands = unify({left, right, addend});
  return is_float(operands[0].dtype()) ? arithmetic(Opcode::multiply_add, operands)
                                       : operands[0] * operands[1] + operands[2];
}

Val dot(Val left, Val right, Val sums, int rows) {
  Builder& builder = sums.builder();
  return builder.emit(Opcode::dot, sums.type(),
                      {left.as(builder, {left.dtype(), right.lanes()}), right, sums}, rows == 1 ? 0 : rows);
}

Val min(Val left, Val right) { return unless_nan(right, select(right < left, right, left)); }
Val max(Val left, Val right) { return unless_nan(right, select(left < right, right, left)); }

Val abs(Val value) {
  if (!is_float(value.dtype())) return is_signed_integer(value.dtype()) ? max(value, -value) : value;
  const DType bits = integer_dtype(traits(value.dtype()).bytes, false);
  return bitcast(bitcast(value, bits) << 1 >> 1, value.dtype());
}

Val is_nan(Val value) { return ~compare(Opcode::equal, value, value); }
Val sqrt(Val value) { return arithmetic(Opcode::square_root, {value}); }
Val floor(Val value) { return arithmetic(Opcode::floor, {value}); }
Val ceil(Val value) { return -floor(-value); }
Val round(Val value) { return arithmetic(Opcode::round, {value}); }

Val convert(Val value, DType dtype) {
  const Type from = value.type();
  if (!from.is_pointer && from.dtype == dtype) return value;
  if (dtype == DType::boolean) return value != 0;
  // Narrowing an index that was widened from i32 returns the original.
  if (const Instruction& source = value.builder().instruction(value);
      source.opcode == Opcode::convert && from.dtype == DType::i64 && dtype == DType::i32) {
    if (const Val original(value.builder(), source.operands[0]); original.type() == Type{dtype, from.lanes})
      return original;
  }
  if (is_narrow(dtype)) return widen(narrow(convert(value, arithmetic_dtype(dtype)), dtype), dtype);
  // Like C on every common CPU, go through i32, so that a small integer wraps around.
  if (!from.is_pointer && is_float(from.dtype) && size_of(dtype) < 4) value = convert(value, DType::i32);
  return value.builder().emit(Opcode::convert, {dtype, from.lanes}, {value});
}

Val bitcast(Val value, DType dtype) {
  if (value.dtype() == dtype) return value;
  const auto lanes = static_cast<int>(value.lanes() * size_of(value.dtype()) / size_of(dtype));
  return value.builder().emit(Opcode::bitcast, {dtype, lanes}, {value});
}

Val any(Val truths) {
  return truths.lanes() == 1 ? truths : truths.builder().emit(Opcode::any, {DType::boolean}, {truths});
}

Val take_lanes(Val vector, int first, int count) {
  if (vector.lanes() == count) return vector;
  return vector.builder().emit(Opcode::take_lanes, {vector.dtype(), count}, {vector}, first);
}

Val permute(const std::vector<Val>& vectors, const std::vector<int>& picks) {
  const Val first = vectors.front();
  const int lanes = static_cast<int>(picks.size());
  if (vectors.size() <= 2)
    return first.builder().emit(Opcode::permute, {first.dtype(), lanes}, {first, vectors.back()}, 0, {},
                                picks);

  // Each half of the vectors brings its lanes into place, and a blend joins the halves.
  const std::size_t half = std::bit_floor(vectors.size() - 1);
  const int boundary = static_cast<int>(half) * first.lanes();
  std::vector<int> low(lanes, -1);
  std::vector<int> high = low;
  std::vector<int> blend = low;
  for (int lane = 0; lane < lanes; ++lane) {
    if (picks[lane] >= boundary) {
      high[lane] = picks[lane] - boundary;
      blend[lane] = lanes + lane;
    } else if (picks[lane] >= 0) {
      low[lane] = picks[lane];
      blend[lane] = lane;
    }
  }
  return permute({permute(part(vectors, 0, half), low), permute(part(vectors, half, vectors.size()), high)},
                 blend);
}

Val look_up(Val positions, const std::vector<int>& table) {
  return positions.builder().emit(Opcode::look_up, positions.type(), {positions}, 0, {}, table);
}

Val fold_lanes(Val vector, FunctionRef<Val(Val, Val)> combine) {
  invariant(std::has_single_bit(static_cast<unsigned>(vector.lanes())), "lanes are not a power of two");
  for (int half = vector.lanes() / 2; half > 0; half /= 2) {
    // The last step stays in vectors, where a CPU selects without a branch.
    if (half == 1 && vector.builder().processor() == Processor::cpu)
      return take_lanes(combine(vector, permute({vector}, {1, 0})), 0);
    const Val low = take_lanes(vector, 0, half);
    vector = combine(low, take_lanes(vector, half, half));
  }
  return vector;
}

}  // namespace ingot::kernel
