// Elementwise operators. Each `Function` is a definition, a builder (`exp(x)`) and a pattern (`exp.made(y)`).
#pragma once

#include <array>

#include "kernel/math.hpp"
#include "ops/families.hpp"

namespace ingot::ops {

/// The dtypes that a function takes and gives.
struct Signature {
  std::string_view domain;
  bool (*accepts)(DType);
  bool gives_boolean = false;
  bool takes_condition = false;  ///< a boolean first operand
};

namespace signatures {
constexpr bool any_dtype(DType /*dtype*/) { return true; }
/// Narrow integers are moved, compared and cast, but have no arithmetic.
inline bool is_whole_bytes(DType dtype) { return is_integer(dtype) && !is_narrow(dtype); }
inline constexpr Signature floats{"floats", is_float};
inline constexpr Signature numbers{"numbers",
                                   [](DType dtype) { return is_float(dtype) || is_whole_bytes(dtype); }};
inline constexpr Signature integers{"integers", is_whole_bytes};
inline constexpr Signature bits{"integers or booleans",
                                [](DType dtype) { return dtype == DType::boolean || is_whole_bytes(dtype); }};
inline constexpr Signature anything{"anything", any_dtype};
inline constexpr Signature comparison{"anything", any_dtype, true};
inline constexpr Signature choice{"anything", any_dtype, false, true};
}  // namespace signatures

enum class Cost : std::uint8_t { cheap, costly };

struct Function {
  std::string_view name;
  const Signature& signature;
  std::variant<Val (*)(Val), Val (*)(Val, Val), Val (*)(Val, Val, Val)> meaning;
  Cost cost = Cost::cheap;

  std::size_t arity() const { return meaning.index() + 1; }

  /// Operands broadcast as in NumPy.
  Term operator()(const Terms& operands) const;
  Term operator()(Term x) const { return (*this)(Terms{x}); }
  Term operator()(Term x, Term y) const { return (*this)(Terms{x, y}); }
  Term operator()(Term x, Term y, Term z) const { return (*this)(Terms{x, y, z}); }

  /// Whether `term` is a result of this function.
  bool made(Term term) const;
};

/// Fails the call where an integer divisor is zero.
Val checked_divisor(Val divisor);
/// Has the sign of the dividend.
Val truncated_remainder(Val dividend, Val divisor);
/// A count that is negative, or the width or more, shifts every bit out.
Val shifted_left(Val x, Val count);
Val shifted_right(Val x, Val count);

inline constexpr Function add{"add", signatures::numbers, +[](Val x, Val y) { return x + y; }};
inline constexpr Function subtract{"subtract", signatures::numbers, +[](Val x, Val y) { return x - y; }};
inline constexpr Function multiply{"multiply", signatures::numbers, +[](Val x, Val y) { return x * y; }};
inline constexpr Function divide{"divide", signatures::numbers,
                                 +[](Val x, Val y) { return x / checked_divisor(y); }, Cost::costly};
inline constexpr Function remainder{"remainder", signatures::numbers, truncated_remainder, Cost::costly};
inline constexpr Function negate{"negate", signatures::numbers, +[](Val x) { return -x; }};
inline constexpr Function absolute{"absolute", signatures::numbers, kernel::abs};
inline constexpr Function minimum{"minimum", signatures::anything, kernel::min};
inline constexpr Function maximum{"maximum", signatures::anything, kernel::max};
inline constexpr Function relu{"relu", signatures::numbers, +[](Val x) { return max(x, 0); }};
inline constexpr Function power{"power", signatures::numbers, kernel::pow, Cost::costly};

inline constexpr Function floor{"floor", signatures::floats, kernel::floor};
inline constexpr Function ceil{"ceil", signatures::floats, kernel::ceil};
inline constexpr Function round{"round", signatures::floats, kernel::round};
inline constexpr Function sqrt{"sqrt", signatures::floats, kernel::sqrt, Cost::costly};
inline constexpr Function exp{"exp", signatures::floats, kernel::exp, Cost::costly};
inline constexpr Function log{"log", signatures::floats, kernel::log, Cost::costly};
inline constexpr Function expm1{"expm1", signatures::floats, kernel::expm1, Cost::costly};
inline constexpr Function log1p{"log1p", signatures::floats, kernel::log1p, Cost::costly};
inline constexpr Function sin{"sin", signatures::floats, kernel::sin, Cost::costly};
inline constexpr Function cos{"cos", signatures::floats, kernel::cos, Cost::costly};
inline constexpr Function atan{"atan", signatures::floats, kernel::atan, Cost::costly};
inline constexpr Function tanh{"tanh", signatures::floats, kernel::tanh, Cost::costly};
inline constexpr Function erf{"erf", signatures::floats, kernel::erf, Cost::costly};
inline constexpr Function sigmoid{"sigmoid", signatures::floats, kernel::sigmoid, Cost::costly};

inline constexpr Function equal{"equal", signatures::comparison, +[](Val x, Val y) { return x == y; }};
inline constexpr Function less{"less", signatures::comparison, +[](Val x, Val y) { return x < y; }};
inline constexpr Function less_equal{"less_equal", signatures::comparison,
                                     +[](Val x, Val y) { return x <= y; }};
inline constexpr Function bit_and{"and", signatures::bits, +[](Val x, Val y) { return x & y; }};
inline constexpr Function bit_or{"or", signatures::bits, +[](Val x, Val y) { return x | y; }};
inline constexpr Function bit_xor{"xor", signatures::bits, +[](Val x, Val y) { return x ^ y; }};
inline constexpr Function bit_not{"not", signatures::bits, +[](Val x) { return ~x; }};
inline constexpr Function shift_left{"shift_left", signatures::integers, shifted_left};
inline constexpr Function shift_right{"shift_right", signatures::integers, shifted_right};
inline constexpr Function select{"select", signatures::choice, kernel::select};

inline constexpr std::array all_functions{
    &add,        &subtract, &multiply, &divide,  &remainder, &negate,     &absolute,    &minimum, &maximum,
    &relu,       &power,    &floor,    &ceil,    &round,     &sqrt,       &exp,         &log,     &expm1,
    &log1p,      &sin,      &cos,      &atan,    &tanh,      &erf,        &sigmoid,     &equal,   &less,
    &less_equal, &bit_and,  &bit_or,   &bit_xor, &bit_not,   &shift_left, &shift_right, &select};

/// The operator that applies a `Function`.
struct Map final : Elementwise {
  const Function& function;

  explicit Map(const Function& function) : function(function) {}
  std::string_view name() const override { return function.name; }
  std::unique_ptr<Operator> clone() const override { return std::make_unique<Map>(*this); }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  Val scalar(const std::vector<Val>& operands) const override;
  bool is_costly() const override { return function.cost == Cost::costly; }
};

/// Converts as C does; a float is true unless it is zero.
struct Cast final : Define<Cast, Elementwise> {
  static constexpr auto mnemonic = "cast";
  DType to;

  explicit Cast(DType to = DType::f32) : to(to) {}
  std::vector<Attribute> attributes() override { return {{"to", &to}}; }
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  Val scalar(const std::vector<Val>& operands) const override { return convert(operands[0], to); }
};

/// Reads the bits of one dtype as another of the same width.
struct Bitcast final : Define<Bitcast, Elementwise> {
  static constexpr auto mnemonic = "bitcast";
  DType from;
  DType to;

  explicit Bitcast(DType from = DType::f32, DType to = DType::u32) : from(from), to(to) {}
  std::vector<Attribute> attributes() override { return {{"from", &from}, {"to", &to}}; }
  Types infer(Inference& operands) const override;
  Val scalar(const std::vector<Val>& operands) const override;
};

Term cast(Term x, DType to);
Term bitcast(Term x, DType to);
/// `x` in its arithmetic dtype. A formula of several steps computes in that, and rounds once.
Term widened(Term x);

/// A dim as a scalar of any dtype.
Term scalar_of(graph::Builder& builder, const Dim& value, DType dtype);

}  // namespace ingot::ops

namespace ingot::graph {

// Beside `Term`, where lookup finds them. A number becomes a scalar of the term's dtype.
Term operator+(Term x, Term y);
Term operator-(Term x, Term y);
Term operator*(Term x, Term y);
Term operator/(Term x, Term y);
Term operator+(Term x, double y);
Term operator-(Term x, double y);
Term operator-(double x, Term y);
Term operator*(Term x, double y);
Term operator/(double x, Term y);

}  // namespace ingot::graph
