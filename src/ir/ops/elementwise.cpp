#include "ir/ops/elementwise.hpp"

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"

namespace ingot::ops {
namespace {

using Values = std::vector<Dim>;
using MaybeDim = std::optional<Dim>;

MaybeDim truth(Proof proof) {
  return proof == Proof::unknown ? MaybeDim() : Dim(proof == Proof::yes ? 1 : 0);
}

MaybeDim truncated_quotient(const Values& x) {
  return surely_at_most(0, x[0]) && surely_at_most(1, x[1]) ? MaybeDim(x[0] / x[1]) : std::nullopt;
}

MaybeDim natural_remainder(const Values& x) {
  return surely_at_most(0, x[0]) && surely_at_most(1, x[1]) ? MaybeDim(x[0] % x[1]) : std::nullopt;
}

MaybeDim selected(const Values& x) {
  return x[0].is_constant() ? MaybeDim(x[x[0] != 0 ? 1 : 2]) : std::nullopt;
}

/// How to evaluate a function on dims, so that shape computations fold symbolically.
struct SymbolicRule {
  const Function& function;
  MaybeDim (*apply)(const Values& x);
};

constexpr std::array<SymbolicRule, 13> symbolic_rules{{
    {add, [](const Values& x) -> MaybeDim { return x[0] + x[1]; }},
    {subtract, [](const Values& x) -> MaybeDim { return x[0] - x[1]; }},
    {multiply, [](const Values& x) -> MaybeDim { return x[0] * x[1]; }},
    {divide, truncated_quotient},
    {remainder, natural_remainder},
    {negate, [](const Values& x) -> MaybeDim { return -x[0]; }},
    {absolute, [](const Values& x) -> MaybeDim { return max(x[0], -x[0]); }},
    {minimum, [](const Values& x) -> MaybeDim { return min(x[0], x[1]); }},
    {maximum, [](const Values& x) -> MaybeDim { return max(x[0], x[1]); }},
    {equal, [](const Values& x) { return truth(prove_equal(x[0], x[1])); }},
    {less, [](const Values& x) { return truth(prove_at_most(x[0] + 1, x[1])); }},
    {less_equal, [](const Values& x) { return truth(prove_at_most(x[0], x[1])); }},
    {select, selected},
}};

Term fold_symbolically(const Terms& operands, const TensorType& result, MaybeDim (*apply)(const Values&)) {
  const auto values = symbolic_values(operands);
  if (!values || !is_small(result.shape)) return {};
  Values results;
  for (const std::int64_t position : count_from(0, result.elements().value())) {
    Values arguments;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const Index index = broadcast_index(unflatten(position, result.shape), operands[i].shape());
      arguments.push_back((*values)[i][flatten(index, operands[i].shape()).value()]);
    }
    try {
      const MaybeDim value = apply(arguments);
      if (!value || !fits(*value, result.dtype)) return {};
      results.push_back(*value);
    } catch (const DimOverflow&) {
      return {};  // the kernel wraps around
    }
  }
  return dims(operands[0].builder(), result, std::move(results));
}

}  // namespace

Term Function::operator()(const Terms& operands) const {
  return operands.at(0).builder().add(Map(*this), broadcast_unproved(operands));
}

bool Function::made(Term term) const {
  const auto* map = term.made_by<Map>();
  return map != nullptr && &map->function == this;
}

Types Map::infer(Inference& operands) const {
  operands.expect_operands(function.arity());
  const Signature& signature = function.signature;
  const DType dtype = operands.operands().back().dtype;
  for (std::size_t i = 0; i < function.arity(); ++i) {
    if (i == 0 && signature.takes_condition) {
      operands.expect(operands[i].dtype == DType::boolean, "the condition is not boolean");
    } else {
      operands.expect(operands[i].dtype == dtype, "the operands differ in dtype");
    }
  }
  if (!signature.accepts(dtype)) operands.expect(false, fmt::format("takes {}", signature.domain));
  return {{signature.gives_boolean ? DType::boolean : dtype, infer_broadcast(operands)}};
}

Term Map::fold(graph::Builder& /*builder*/, const Terms& operands, const TensorType& result) const {
  for (const SymbolicRule& rule : symbolic_rules) {
    if (&rule.function == &function) return fold_symbolically(operands, result, rule.apply);
  }
  return {};
}

Val Map::scalar(const std::vector<Val>& operands) const {
  return std::visit(Overloaded{[&](Val (*unary)(Val)) { return unary(operands[0]); },
                               [&](Val (*binary)(Val, Val)) { return binary(operands[0], operands[1]); },
                               [&](Val (*ternary)(Val, Val, Val)) {
                                 return ternary(operands[0], operands[1], operands[2]);
                               }},
                    function.meaning);
}

Terms Map::gradient(const Terms& operands, Term result, Term adjoint) const {
  if (function.derivative == nullptr) return Terms(operands.size());
  Terms gradients = function.derivative(operands, result, adjoint);
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i]) gradients[i] = unbroadcast(gradients[i], operands[i]);
  }
  return gradients;
}

Types Cast::infer(Inference& operands) const {
  operands.expect_operands(1);
  return {{to, operands[0].shape}};
}

Term Cast::fold(graph::Builder& /*builder*/, const Terms& operands, const TensorType& result) const {
  if (operands[0].dtype() == to) return operands[0];
  if (is_float(to)) return {};
  return fold_symbolically(operands, result, [](const Values& x) -> MaybeDim { return x[0]; });
}

Terms Cast::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  return {is_float(operands[0].dtype()) ? cast(adjoint, operands[0].dtype()) : Term()};
}

Types Bitcast::infer(Inference& operands) const {
  operands.expect_operands(1);
  operands.expect(operands[0].dtype == from, "the operand has another dtype");
  operands.expect(traits(from).bits == traits(to).bits, "the dtypes differ in width");
  return {{to, operands[0].shape}};
}

Val Bitcast::scalar(const std::vector<Val>& operands) const {
  Val bits = operands[0];
  if (is_narrow(from)) bits = narrow(bits, from);
  if (from == DType::boolean) bits = convert(bits, DType::u8);
  if (to == DType::boolean) return bits != 0;
  bits = kernel::bitcast(bits, kernel::stored_dtype(to));
  return is_narrow(to) ? widen(bits, to) : bits;
}

Terms Bitcast::gradient(const Terms& /*operands*/, Term /*result*/, Term adjoint) const {
  return {from == to ? adjoint : Term()};
}

Term cast(Term x, DType to) { return x.builder().add(Cast(to), {x}); }
Term bitcast(Term x, DType to) { return x.dtype() == to ? x : x.builder().add(Bitcast(x.dtype(), to), {x}); }
Term widened(Term x) { return cast(x, arithmetic_dtype(x.dtype())); }

Term scalar_of(graph::Builder& builder, const Dim& value, DType dtype) {
  if (value.is_constant()) return constant(builder, Tensor::of_integers(dtype, {}, {value.value()}));
  return cast(dims(builder, {DType::i64, {}}, {value}), dtype);
}

}  // namespace ingot::ops

namespace ingot::graph {

Term operator+(Term x, Term y) { return ops::add(x, y); }
Term operator-(Term x, Term y) { return ops::subtract(x, y); }
Term operator*(Term x, Term y) { return ops::multiply(x, y); }
Term operator/(Term x, Term y) { return ops::divide(x, y); }
Term operator+(Term x, double y) { return x + ops::scalar_like(x, y); }
Term operator-(Term x, double y) { return x - ops::scalar_like(x, y); }
Term operator-(double x, Term y) { return ops::scalar_like(y, x) - y; }
Term operator*(Term x, double y) { return x * ops::scalar_like(x, y); }
Term operator/(double x, Term y) { return ops::scalar_like(y, x) / y; }

}  // namespace ingot::graph
