// Elementwise operators. A `Function`, such as `exp`, defines an operator, builds it (`exp(x)`) and matches
// it (`exp.made(y)`).
#pragma once

#include <array>
#include <span>

#include "ir/kernel/math.hpp"
#include "ir/ops/families.hpp"

namespace ingot::ops {

/// The dtypes that a function accepts and returns.
struct Signature {
  std::string_view domain;
  bool (*accepts)(DType);
  bool gives_boolean = false;
  bool takes_condition = false;  ///< a boolean first operand
};

enum class Cost : std::uint8_t { cheap, costly };

struct Function {
  std::string_view name;
  const Signature& signature;
  std::variant<Val (*)(Val), Val (*)(Val, Val), Val (*)(Val, Val, Val)> meaning;
  /// Returns the gradient for each operand `x[i]`, before its broadcast is undone, given the gradient `dy` of
  /// the result `y`. The pointer is null if the function is piecewise constant.
  Terms (*derivative)(const Terms& x, Term y, Term dy) = nullptr;
  Cost cost = Cost::cheap;

  std::size_t arity() const { return meaning.index() + 1; }

  /// Builds a node that applies this function. The operands broadcast as in NumPy.
  Term operator()(const Terms& operands) const;
  Term operator()(Term x) const { return (*this)(Terms{x}); }
  Term operator()(Term x, Term y) const { return (*this)(Terms{x, y}); }
  Term operator()(Term x, Term y, Term z) const { return (*this)(Terms{x, y, z}); }
  /// Applies this function to another kind of expression, such as a rewrite pattern, that defines `applied`.
  auto operator()(const auto&... operands) const -> decltype(applied(*this, operands...)) {
    return applied(*this, operands...);
  }

  /// Whether `term` is a result of this function.
  bool made(Term term) const;
};

// The functions are defined in functions.cpp.
extern const Function add, subtract, multiply, divide, remainder, negate, absolute, minimum, maximum, relu,
    power;
extern const Function floor, ceil, round, sqrt, exp, log, expm1, log1p, sin, cos, atan, tanh, erf, sigmoid;
extern const Function equal, less, less_equal, select;
extern const Function bit_and, bit_or, bit_xor, bit_not, shift_left, shift_right;
extern const std::span<const Function* const> all_functions;

/// The operator that applies a `Function`.
struct Map final : Define<Map, Elementwise> {
  const Function& function;
  std::string_view mnemonic = function.name;

  explicit Map(const Function& function) : function(function) {}
  Types infer(Inference& operands) const override;
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  Val scalar(const std::vector<Val>& operands) const override;
  bool is_costly() const override { return function.cost == Cost::costly; }
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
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
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Reinterprets the bits of one dtype as another of the same width.
struct Bitcast final : Define<Bitcast, Elementwise> {
  static constexpr auto mnemonic = "bitcast";
  DType from;
  DType to;

  explicit Bitcast(DType from = DType::f32, DType to = DType::u32) : from(from), to(to) {}
  std::vector<Attribute> attributes() override { return {{"from", &from}, {"to", &to}}; }
  Types infer(Inference& operands) const override;
  Val scalar(const std::vector<Val>& operands) const override;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

Term cast(Term x, DType to);
Term bitcast(Term x, DType to);
/// Casts `x` to its arithmetic dtype, such as f32 for bf16. A formula of several steps computes in that
/// dtype, and rounds once.
Term widened(Term x);

/// A dim as a scalar of any dtype.
Term scalar_of(graph::Builder& builder, const Dim& value, DType dtype);

}  // namespace ingot::ops

namespace ingot::graph {

// These operators are in `Term`'s namespace for argument-dependent lookup. A number becomes a scalar of the
// term's dtype.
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
