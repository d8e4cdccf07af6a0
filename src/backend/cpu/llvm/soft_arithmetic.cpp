// Software floating point (IEEE 754), written in Kernel IR. A float is unpacked into an integer significand
// and exponent, computed on, and rounded as it is packed again. Bits that are shifted out are ORed into the
// lowest bit that is kept, the *sticky bit*, which is all that rounding needs to know of them.
#include "backend/cpu/llvm/soft_arithmetic.hpp"

#include <array>

#include "ir/kernel/builder.hpp"

namespace ingot::cpu {
namespace {

using kernel::Val;
using kernel::Variable;

constexpr std::uint64_t bit(int position) { return std::uint64_t{1} << position; }

struct FloatFormat {
  int exponent_bits;
  int fraction_bits;

  constexpr int sign_bit() const { return exponent_bits + fraction_bits; }
  constexpr int max_exponent_field() const { return (1 << exponent_bits) - 1; }
  constexpr int bias() const { return max_exponent_field() / 2; }
  constexpr std::uint64_t infinity() const { return max_exponent_field() * bit(fraction_bits); }
  constexpr std::uint64_t nan() const { return infinity() | bit(fraction_bits - 1); }

  Val sign(Val bits) const { return bits & bit(sign_bit()); }
  Val magnitude(Val bits) const { return bits & (bit(sign_bit()) - 1); }
};

constexpr FloatFormat binary32{8, 23};
constexpr FloatFormat binary64{11, 52};

/// A u64 times two to the power of an i32.
struct Scaled {
  Val significand;
  Val exponent;
};

Val as_word(Val x) { return convert(x, DType::u64); }

Val shift_right_sticky(Val x, Val count) {
  const Val shift = as_word(min(count, 63));
  return (x >> shift) | as_word((x >> shift << shift) != x);
}

/// Splits the magnitude of a finite float into significand and exponent.
Scaled unpack_float(Val bits, FloatFormat format) {
  const Val field = convert(bits >> format.fraction_bits, DType::i32) & format.max_exponent_field();
  const Val fraction = bits & (bit(format.fraction_bits) - 1);
  return {fraction | (as_word(field != 0) << format.fraction_bits),
          max(field, 1) - (format.bias() + format.fraction_bits)};
}

/// Shifts the significand left until its top bit is set, unless it is zero.
Scaled normalized(const Scaled& x) {
  kernel::Builder& code = x.significand.builder();
  const Variable significand = code.variable(x.significand);
  const Variable exponent = code.variable(x.exponent, {DType::i32});
  for (const int shift : {8, 1}) {
    code.repeat([&] { return significand.get() - 1 < bit(64 - shift) - 1; },
                [&] {
                  significand.set(significand.get() << shift);
                  exponent.set(exponent.get() - shift);
                });
  }
  return {significand.get(), exponent.get()};
}

/// Returns the bits of the nearest float. A carry out of the fraction raises the exponent, up to infinity.
Val pack_float(const Scaled& x, FloatFormat format) {
  const auto [significand, exponent] = normalized(x);
  const Val field = min(exponent + (63 + format.bias()), format.max_exponent_field());
  // `quarters` keeps two bits below the last fraction bit, and `units` rounds them off, with ties to even.
  const Val quarters = shift_right_sticky(significand, max(1 - field, 0) + (61 - format.fraction_bits));
  const Val units = (quarters + 1 + ((quarters >> 2) & 1)) >> 2;
  const Val bits = (as_word(max(field, 1) - 1) << format.fraction_bits) + units;
  return kernel::select(significand == 0, 0, min(bits, format.infinity()));
}

/// Restoring division, one bit per step. `bring_down` returns the next bit of the dividend. Returns the
/// quotient and the remainder.
std::pair<Val, Val> divide_bitwise(Val start, Val divisor, int steps, FunctionRef<Val()> bring_down) {
  kernel::Builder& code = divisor.builder();
  const Variable partial_remainder = code.variable(start);
  const Variable quotient = code.variable(code.integer(DType::u64, 0));
  code.loop(steps, [&](const Dim& /*step*/) {
    const Val larger = (partial_remainder.get() << 1) | bring_down();
    partial_remainder.set(kernel::select(divisor <= larger, larger - divisor, larger));
    quotient.set((quotient.get() << 1) | as_word(divisor <= larger));
  });
  return {quotient.get(), partial_remainder.get()};
}

/// Shifts the top `count` bits out of `source`, and returns them.
Val take_top_bits(const Variable& source, int count) {
  const Val bits = source.get();
  source.set(bits << count);
  return bits >> (64 - count);
}

Val divide_words(Val dividend, Val divisor) {
  kernel::Builder& code = dividend.builder();
  // Fast path: indices are small, and the processor has a 32-bit division.
  code.when(((dividend | divisor) >> 32) == 0, [&] {
    code.emit(kernel::Opcode::leave, {},
              {as_word(convert(dividend, DType::u32) / convert(divisor, DType::u32))});
  });
  const Variable source = code.variable(dividend);
  return divide_bitwise(code.integer(DType::u64, 0), divisor, 64, [&] { return take_top_bits(source, 1); })
      .first;
}

Val add_floats(Val left, Val right) {
  constexpr int guard_bits = 10;
  const Val is_left_less = binary64.magnitude(left) < binary64.magnitude(right);
  const Val large = kernel::select(is_left_less, right, left);
  const Val small = kernel::select(is_left_less, left, right);
  const Scaled a = unpack_float(large, binary64);
  const Scaled b = unpack_float(small, binary64);
  const Val addend = shift_right_sticky(b.significand << guard_bits, a.exponent - b.exponent);
  const Val sum =
      (a.significand << guard_bits) + kernel::select(binary64.sign(large ^ small) == 0, addend, -addend);
  const Val finite = binary64.sign(kernel::select(sum == 0, large & small, large)) |
                     pack_float({sum, a.exponent - guard_bits}, binary64);
  return kernel::select(binary64.magnitude(large) < binary64.infinity(), finite,
                        kernel::select(sum == 0, binary64.nan(), large));
}

/// Applies NaN, infinity and zero to a product or quotient. `finite` is the result for finite operands, and
/// `a` and `b` are the operands' magnitudes.
Val with_special_cases(Val finite, Val a, Val b, Val is_infinite, Val is_zero) {
  const Val is_undefined = (max(a, b) > binary64.infinity()) | (is_infinite & is_zero);
  return kernel::select(is_undefined, binary64.nan(),
                        kernel::select(is_infinite, binary64.infinity(), kernel::select(is_zero, 0, finite)));
}

Val multiply_floats(Val left, Val right) {
  const auto [x, x_exponent] = normalized(unpack_float(left, binary64));
  const auto [y, y_exponent] = normalized(unpack_float(right, binary64));
  const auto low = [](Val word) { return word & (bit(32) - 1); };
  const Val middle = (x >> 32) * low(y) + (low(x) * low(y) >> 32);
  const Val high = (x >> 32) * (y >> 32) + (middle >> 32) + ((low(x) * (y >> 32) + low(middle)) >> 32);
  const Val finite = pack_float({high | as_word(x * y != 0), x_exponent + y_exponent + 64}, binary64);

  const Val a = binary64.magnitude(left);
  const Val b = binary64.magnitude(right);
  return binary64.sign(left ^ right) |
         with_special_cases(finite, a, b, max(a, b) == binary64.infinity(), min(a, b) == 0);
}

Val divide_floats(Val left, Val right) {
  constexpr int steps = 58;
  const auto [x, x_exponent] = normalized(unpack_float(left, binary64));
  const auto [y, y_exponent] = normalized(unpack_float(right, binary64));
  const auto [quotient, partial_remainder] = divide_bitwise(x >> 2, y >> 1, steps, [] { return Val(0); });
  const Val finite = pack_float(
      {quotient | as_word(partial_remainder != 0), x_exponent - y_exponent - (steps - 1)}, binary64);

  const Val a = binary64.magnitude(left);
  const Val b = binary64.magnitude(right);
  return binary64.sign(left ^ right) | with_special_cases(finite, a, b, (a == binary64.infinity()) | (b == 0),
                                                          (a == 0) | (b == binary64.infinity()));
}

/// Digit-by-digit square root: each step brings down two bits, and finds one bit of the root.
Val root_of_float(Val bits) {
  constexpr int steps = 57;
  kernel::Builder& code = bits.builder();
  const auto [significand, exponent] = normalized(unpack_float(bits, binary64));
  const Variable source = code.variable(significand >> as_word(exponent & 1));
  const Variable partial_remainder = code.variable(code.integer(DType::u64, 0));
  const Variable root = code.variable(code.integer(DType::u64, 0));
  code.loop(steps, [&](const Dim& /*step*/) {
    const Val larger = (partial_remainder.get() << 2) | take_top_bits(source, 2);
    const Val trial = (root.get() << 2) | 1;
    partial_remainder.set(kernel::select(trial <= larger, larger - trial, larger));
    root.set((root.get() << 1) | as_word(trial <= larger));
  });
  const Val finite = pack_float(
      {root.get() | as_word(partial_remainder.get() != 0), ((exponent + 1) >> 1) - (steps - 32)}, binary64);
  return kernel::select((significand == 0) | (bits == binary64.infinity()), bits,
                        kernel::select(bits < binary64.infinity(), finite, binary64.nan()));
}

/// Returns 1 for equal, 2 for greater, 4 for less and 8 for unordered.
Val compare_floats(Val left, Val right) {
  const auto rank = [](Val bits) {
    const Val size = bitcast(binary64.magnitude(bits), DType::i64);
    return kernel::select(binary64.sign(bits) == 0, size, -size);
  };
  const Val order = kernel::select(rank(left) < rank(right), 4, as_word(rank(left) > rank(right)) + 1);
  return kernel::select(max(binary64.magnitude(left), binary64.magnitude(right)) > binary64.infinity(), 8,
                        order);
}

Val change_format(Val bits, FloatFormat from, FloatFormat to) {
  const Val size = from.magnitude(bits);
  const Val special = to.infinity() | (as_word(size > from.infinity()) << (to.fraction_bits - 1));
  return (bits >> from.sign_bit() << to.sign_bit()) |
         kernel::select(size < from.infinity(), pack_float(unpack_float(bits, from), to), special);
}

Val whole_part(Val bits) {
  const auto [significand, exponent] = unpack_float(bits, binary64);
  const Val shift = as_word(min(abs(exponent), 63));
  return kernel::select(exponent < 0, significand >> shift, significand << shift);
}

/// A routine's name and builder. Exactly one of the two functions is set.
struct SoftDefinition {
  std::string_view name;
  Val (*unary)(Val);
  Val (*binary)(Val, Val) = nullptr;
};

/// The routines, in the order of `SoftOperation`.
constexpr std::array<SoftDefinition, 11> soft_definitions{{
    {"u64_divide", nullptr, divide_words},
    {"f64_add", nullptr, add_floats},
    {"f64_multiply", nullptr, multiply_floats},
    {"f64_divide", nullptr, divide_floats},
    {"f64_square_root", root_of_float},
    {"f64_compare", nullptr, compare_floats},
    {"f64_from_f32", [](Val x) { return change_format(x, binary32, binary64); }},
    {"f32_from_f64", [](Val x) { return change_format(x, binary64, binary32); }},
    {"f64_from_u64", [](Val x) { return pack_float({x, 0}, binary64); }},
    {"f32_from_u64", [](Val x) { return pack_float({x, 0}, binary32); }},
    {"u64_from_f64", whole_part},
}};

}  // namespace

std::string name_of(SoftOperation operation) {
  return fmt::format("ingot.{}", soft_definitions.at(static_cast<std::size_t>(operation)).name);
}

Routine routine_for(SoftOperation operation) {
  const auto& [name, unary, binary] = soft_definitions.at(static_cast<std::size_t>(operation));
  kernel::Builder code;
  const Val first = code.parameter({DType::u64});
  code.emit(kernel::Opcode::leave, {},
            {unary != nullptr ? unary(first) : binary(first, code.parameter({DType::u64}))});
  return {name_of(operation), Routine::Role::part, std::move(code).finish()};
}

}  // namespace ingot::cpu
