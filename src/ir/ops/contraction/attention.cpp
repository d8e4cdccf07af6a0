#include "ir/ops/contraction/attention.hpp"

#include <limits>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

constexpr double minus_inf = -std::numeric_limits<double>::infinity();

Val masked_fill(Val keep, Val x, double fill) { return kernel::select(keep, x, fill); }
Term masked_fill(Term keep, Term x, double fill) { return select(keep, x, scalar_like(x, fill)); }

Val hyperbolic_tangent(Val x) { return kernel::tanh(x); }
Term hyperbolic_tangent(Term x) { return tanh(x); }

/// The causal mask, [queries, keys]: true where the query may attend to the key.
Term causal_mask(graph::Builder& builder, const Attention& op, const Dim& queries, const Dim& keys) {
  const Term last =
      iota(builder, queries) + scalar_of(builder, op.last_visible_key(0, queries, keys), DType::i64);
  return less_equal(iota(builder, keys), reshape(last, {queries, 1}));
}

}  // namespace

template <class Value>
Value Attention::score(Value is_kept, Value product,
                       std::type_identity_t<FunctionRef<Value()>> get_bias) const {
  const Value capped =
      softcap == 0 ? product * scale : hyperbolic_tangent(product * (scale / softcap)) * softcap;
  const Value masked = masked_fill(is_kept, capped, fill);
  return masked + get_bias();
}
template Val Attention::score<Val>(Val, Val, FunctionRef<Val()>) const;

Types Attention::infer(Inference& operands) const {
  operands.expect_operands(5);
  const DType dtype = operands[0].dtype;
  const std::size_t rank = operands[0].rank();
  operands.expect(is_float(dtype), "takes floats");
  operands.expect(rank >= 2, "takes matrices");
  for (std::size_t i = 0; i < 5; ++i) operands.expect(operands[i].rank() == rank, "the ranks differ");
  for (const std::size_t i : {key, value}) {
    operands.expect(operands[i].dtype == dtype || arithmetic_dtype(operands[i].dtype) == dtype,
                    "the key and the value must have the query's dtype, or widen to it");
  }
  operands.expect(operands[keep].dtype == DType::boolean, "the fourth operand must be boolean");
  operands.expect(arithmetic_dtype(operands[bias].dtype) == arithmetic_dtype(dtype),
                  "the bias and the query must widen to one dtype");
  const auto rows = [&](std::size_t operand) { return operands[operand].shape[rank - 2]; };
  const auto columns = [&](std::size_t operand) { return operands[operand].shape[rank - 1]; };
  operands.require_equal(columns(query), columns(key), "the query and the key differ in depth");
  operands.require_equal(rows(key), rows(value), "the keys and the values differ in number");
  for (const std::size_t mask : {keep, bias}) {
    operands.expect(
        (rows(mask) == 1 || rows(mask) == rows(query)) && (columns(mask) == 1 || columns(mask) == rows(key)),
        "a mask does not broadcast to the scores");
  }
  return {{dtype, joined(infer_broadcast(operands, 2), {rows(query), columns(value)})}};
}

Terms Attention::lower(const Terms& operands) const {
  const Term query = widened(operands[0]);
  const Term key = widened(operands[1]);
  const std::int64_t last = query.rank() - 1;

  Term scores = score(operands[keep], matmul(query, move_axis(key, last, last - 1)),
                      [&] { return widened(operands[bias]); });
  if (causal)
    scores = masked_fill(causal_mask(query.builder(), *this, query.dim(-2), key.dim(-2)), scores, minus_inf);
  const auto attend = [&](Term by) { return matmul(softmax(by, last), widened(operands[value])); };
  if (!zeroes_empty_rows && !zeroes_nan_rows) return {cast(attend(scores), operands[0].dtype())};
  // Softmax gives NaN for exactly the rows whose largest score is not finite.
  const Term largest = reduce(maximizing, scores, {last});
  const Term infinity = scalar_like(scores, -minus_inf);
  const Term is_zeroed = zeroes_nan_rows ? bit_not(less(absolute(largest), infinity))
                                         : equal(largest, scalar_like(scores, minus_inf));
  // Such a row's scores are replaced too, since their NaN would reach the gradient.
  const Term zero = scalar_like(scores, 0);
  const Term result = select(is_zeroed, zero, attend(select(is_zeroed, zero, scores)));
  return {cast(result, operands[0].dtype())};
}

Val Attention::normalizer(Val total, Val has_no_keys) const {
  Val is_zeroed = zeroes_empty_rows ? total == 0 : has_no_keys;
  if (zeroes_nan_rows) is_zeroed = ~(total > 0);
  return kernel::select(is_zeroed, 0, 1 / total);
}

Val Attention::normalized(Val sum, Val normalizer) const {
  const Val product = sum * normalizer;
  return zeroes_empty_rows || zeroes_nan_rows ? kernel::select(normalizer == 0, 0, product) : product;
}

bool is_large_mask(const Shape& shape) {
  constexpr std::int64_t most_cached = std::int64_t{128} * 128;
  if (shape.size() < 2) return false;
  const Dim& queries = shape.end()[-2];
  const Dim& keys = shape.back();
  return queries != 1 && keys != 1 && !surely_at_most(queries * keys, most_cached);
}

Term attention(const Attention& how, Term query, Term key, Term value, Term keep, Term bias) {
  const Terms operands{query, key, value, keep ? keep : cast(scalar_like(query, 1), DType::boolean),
                       bias ? bias : scalar_like(query, 0)};
  const std::int64_t rank = std::ranges::max(mapped(operands, [](Term x) { return x.rank(); }));
  return query.builder().add(
      how, broadcast_unproved(mapped(operands, [&](Term x) { return with_rank(x, rank); }), 2));
}

}  // namespace ingot::ops
