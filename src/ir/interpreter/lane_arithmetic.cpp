#include "ir/interpreter/lane_arithmetic.hpp"

#include <cmath>
#include <limits>
#include <utility>

#include "ir/kernel/halves.hpp"

namespace ingot::interpreter {
namespace {

using kernel::Opcode;

/// Wraps a stateless scalar lambda in a loop over the lanes.
template <class Result, class... Operands, class Function>
constexpr LaneFunction lanewise(Function /*stateless*/) {
  return [](const Lanes& lanes) {
    [&]<std::size_t... K>(std::index_sequence<K...>) {
      auto* __restrict result = reinterpret_cast<Result*>(lanes.result);
      const Lanes local = lanes;
      for (int i = 0; i < local.count; ++i) {
        result[i] =
            static_cast<Result>(Function()(reinterpret_cast<const Operands*>(local.operands[K])[i]...));
      }
    }(std::index_sequence_for<Operands...>());
  };
}

template <class To, class From>
To converted(From x) {
  // An out-of-range conversion is undefined behaviour in C++, but in Kernel IR only its result is
  // unspecified.
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (!(x > static_cast<From>(Limits::lowest()) && x < std::ldexp(From{1}, Limits::digits)))
      return Limits::lowest();
  }
  return static_cast<To>(x);
}

template <class T>
LaneFunction on_any(Opcode opcode, DType result) {
  switch (opcode) {
    case Opcode::equal: return lanewise<bool, T, T>([](T a, T b) { return a == b; });
    case Opcode::less: return lanewise<bool, T, T>([](T a, T b) { return a < b; });
    case Opcode::less_equal: return lanewise<bool, T, T>([](T a, T b) { return a <= b; });
    case Opcode::select: return lanewise<T, bool, T, T>([](bool c, T a, T b) { return c ? a : b; });
    case Opcode::divide: return lanewise<T, T, T>([](T a, T b) { return a / b; });
    case Opcode::convert:
      return with_native_type(
          result, []<class To>(To) { return lanewise<To, T>([](T x) { return converted<To>(x); }); });
    default: return nullptr;
  }
}

template <class T>
LaneFunction on_floats(Opcode opcode) {
  switch (opcode) {
    case Opcode::add: return lanewise<T, T, T>([](T a, T b) { return a + b; });
    case Opcode::subtract: return lanewise<T, T, T>([](T a, T b) { return a - b; });
    case Opcode::multiply: return lanewise<T, T, T>([](T a, T b) { return a * b; });
    case Opcode::multiply_add: return lanewise<T, T, T, T>([](T a, T b, T c) { return (a * b) + c; });
    case Opcode::square_root: return lanewise<T, T>([](T x) { return std::sqrt(x); });
    case Opcode::floor: return lanewise<T, T>([](T x) { return std::floor(x); });
    case Opcode::round: return lanewise<T, T>([](T x) { return std::nearbyint(x); });
    default: return nullptr;
  }
}

template <class T>
LaneFunction on_integers(Opcode opcode) {
  using Word = std::uint64_t;  // wraps around
  switch (opcode) {
    case Opcode::add: return lanewise<T, T, T>([](Word a, Word b) { return a + b; });
    case Opcode::subtract: return lanewise<T, T, T>([](Word a, Word b) { return a - b; });
    case Opcode::multiply: return lanewise<T, T, T>([](Word a, Word b) { return a * b; });
    case Opcode::remainder: return lanewise<T, T, T>([](T a, T b) { return a % b; });
    case Opcode::bit_and: return lanewise<T, T, T>([](Word a, Word b) { return a & b; });
    case Opcode::bit_or: return lanewise<T, T, T>([](Word a, Word b) { return a | b; });
    case Opcode::bit_xor: return lanewise<T, T, T>([](Word a, Word b) { return a ^ b; });
    case Opcode::shift_left:
      return lanewise<T, T, T>([](Word a, Word b) { return a << (b % (8 * sizeof(T))); });
    case Opcode::shift_right:
      return lanewise<T, T, T>([](T a, Word b) { return a >> (b % (8 * sizeof(T))); });
    default: return nullptr;
  }
}

}  // namespace

LaneFunction lane_function(const kernel::Instruction& instruction, DType last_operand) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::from_half)
    return lanewise<float, std::uint16_t>([](std::uint32_t bits) { return kernel::f16_value(bits); });
  if (opcode == Opcode::to_half) {
    return static_cast<DType>(instruction.immediate) == DType::f16
               ? lanewise<std::uint16_t, float>([](float x) { return kernel::f16_bits(x); })
               : lanewise<std::uint16_t, float>([](float x) { return kernel::bf16_bits(x); });
  }
  return with_native_type(last_operand, [&]<class T>(T) {
    if (const LaneFunction common = on_any<T>(opcode, instruction.type.dtype)) return common;
    if constexpr (std::is_floating_point_v<T>) {
      return on_floats<T>(opcode);
    } else {
      return on_integers<T>(opcode);
    }
  });
}

}  // namespace ingot::interpreter
