// The layers of state-space models, which carry a state of fixed size where attention keeps all its keys.
#include "frontend/lowerings/layers/heads.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::onnx {
namespace {

Terms linear_attention(Node& node) {
  node.disregard({"chunk_size"});
  const std::string_view rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  const auto as_heads = [&](std::size_t input, const Dim& count) {
    return heads::split(ops::widened(node[input]), count);
  };
  const std::int64_t keys = count_attribute(node, "kv_num_heads");
  const std::int64_t queries = count_attribute(node, "q_num_heads");
  const std::int64_t values =
      node.integer("v_num_heads", 0) == 0 ? keys : count_attribute(node, "v_num_heads");
  const Term query = heads::repeated(as_heads(0, queries), std::max(queries, values));
  const Term key = heads::repeated(as_heads(1, keys), values);
  const Term value = as_heads(2, values);
  const Term decay = rule.starts_with("gated") ? ops::exp(as_heads(4, values)) : Term();
  const Term rate = rule.ends_with("delta") ? as_heads(5, of_rank(node[5], 3).dim(2)) : Term();
  const double scale = node.real("scale", 0);

  const Term past = node.optional(3);
  const DType stored = past ? past.dtype() : node[0].dtype();
  const Shape shape{key.dim(0), values, key.dim(3), value.dim(3)};
  const Term initial =
      past ? ops::broadcast(ops::cast(past, key.dtype()), shape) : zeros(node.builder(), key.dtype(), shape);
  const bool keeps_states = node.wants_output(2);
  const auto step = [&](const Dim& iteration, const Terms& carried) {
    // A step needs a type even where there is no token to take.
    const auto now = [&](Term x) {
      if (x.dim(2) == 0) return zeros(node.builder(), x.dtype(), {x.dim(0), x.dim(1), 1, x.dim(3)});
      return ops::slice(x, 2, iteration, 1);
    };
    Term state = decay ? carried[0] * swap_last_axes(now(decay)) : carried[0];
    const Term update = rate ? (now(value) - ops::matmul(now(key), state)) * now(rate) : now(value);
    state = ops::broadcast(state + swap_last_axes(now(key)) * update, shape);
    Terms results{state, merge_from(heads::scores(now(query), swap_last_axes(state), scale), 1)};
    if (keeps_states) results.push_back(ops::cast(state, stored));
    return results;
  };
  const Terms results =
      repeat(node.builder(), node.symbols(), key.dim(2), {initial}, keeps_states ? 2 : 1, step);
  Terms outputs{ops::cast(ops::move_axis(results[1], 0, 1), node[0].dtype()), ops::cast(results[0], stored)};
  if (keeps_states) outputs.push_back(ops::move_axis(results[2], 0, 1));
  return outputs;
}

Terms causal_conv(Node& node) {
  const Term x = of_rank(node[0], 3);
  const Term weights = ops::transpose(of_rank(node[1], 3), {2, 1, 0});
  if (!weights.dim(2).is_constant()) fail("the number of channels is not a constant");
  const std::int64_t dilation = node.has("dilation") ? count_attribute(node, "dilation") : 1;
  const Dim history = (weights.dim(0) - 1) * dilation;
  const Term past = node.optional(3) ? of_rank(node[3], 3)
                                     : zeros(node.builder(), x.dtype(), {x.dim(0), x.dim(1), history});
  node.builder().require_equal(past.dim(2), history, "the past does not fit the kernel");
  const Term samples = ops::concat({past, x}, 2);

  // One position of padding leaves room for a window even when the input is empty.
  const Term sums = ops::conv(ops::widened(swap_last_axes(samples)), ops::widened(weights),
                              {{1}, {dilation}, {0}, {1}}, weights.dim(2).value());
  Term y = plus_optional(ops::slice(sums, 1, 0, x.dim(2)), node.optional(2));
  if (node.choice("activation", {"none", "silu", "swish"}) != "none") y = y * ops::sigmoid(y);
  return {ops::cast(swap_last_axes(y), x.dtype()), ops::slice(samples, 2, x.dim(2), history)};
}

}  // namespace

Operators linear_attention_operators() {
  return {{"CausalConvWithState", 27, causal_conv}, {"LinearAttention", 27, linear_attention}};
}

}  // namespace ingot::onnx
