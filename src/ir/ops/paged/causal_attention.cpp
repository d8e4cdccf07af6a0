#include "ir/ops/paged/causal_attention.hpp"

#include <limits>

#include "ir/kernel/builder.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {

void CausalSettings::check(Inference& operands, const Dim& groups, const Dim& depth) const {
  const TensorType& query = operands[0];
  operands.expect(is_float(query.dtype), "takes floats");
  operands.expect(query.rank() == 3, "the query must be [tokens, heads, depth]");
  operands.expect(
      query.shape[1].is_constant() && groups.is_constant() && groups != 0 && query.shape[1] % groups == 0,
      "the query's heads must be a constant multiple of the key's groups");
  operands.require_equal(query.shape[2], depth, "the query and the key differ in depth");
  operands.expect(window >= 0, "the window is negative");
}

Attention CausalSettings::as_attention() const {
  Attention how;
  how.scale = scale;
  how.softcap = softcap;
  how.fill = -std::numeric_limits<double>::infinity();
  how.causal = true;
  return how;
}

Val CausalSettings::score(Val product) const {
  // Adding -0 changes no float, so it costs no instruction.
  return as_attention().score(product.builder().integer(DType::boolean, 1), product,
                              [] { return Val(-0.0); });
}

Types CausalAttention::infer(Inference& operands) const {
  operands.expect_operands(3);
  operands.expect_one_dtype();
  const Shape& query = operands[0].shape;
  const Shape& key = operands[1].shape;
  const Shape& value = operands[2].shape;
  operands.expect(key.size() == 3 && value.size() == 3,
                  "the key and the value must be [tokens, groups, depth]");
  settings.check(operands, key[1], key[2]);
  operands.require_equal(query[0], key[0], "the query and the key differ in tokens");
  operands.require_same_shape(part(key, 0, 2), part(value, 0, 2),
                              "the key and the value differ in tokens or groups");
  return {{operands[0].dtype, {query[0], query[1], value[2]}}};
}

Terms CausalAttention::lower(const Terms& operands) const {
  const Term query = operands[0];
  const Dim& tokens = query.dim(0);
  const Dim& groups = operands[1].dim(1);
  // Each operand becomes [groups, heads of a group, tokens, depth].
  const auto by_heads = [&](Term x) {
    return move_axis(reshape_axis(x, 1, {groups, x.dim(1) / groups}), 0, 2);
  };

  Term is_near;
  if (settings.window != 0) {
    const Term places = iota(query.builder(), tokens);
    is_near =
        less(reshape(places, {tokens, 1}) - places, scalar_of(query.builder(), settings.window, DType::i64));
  }
  const Term result = attention(settings.as_attention(), by_heads(query), by_heads(operands[1]),
                                by_heads(operands[2]), is_near);
  return {reshape(move_axis(result, 2, 0), {tokens, query.dim(1), operands[2].dim(2)})};
}

Term causal_attention(Term query, Term key, Term value, const CausalSettings& settings) {
  return query.builder().add(CausalAttention(settings), {query, key, value});
}

}  // namespace ingot::ops
