// Attention and rotary position embedding.
#include "frontend/lowerings/layers/heads.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/composites.hpp"

namespace ingot::onnx {
namespace {

/// Converts the mask to an addend of the scores. A mask that is too short hides the last keys.
Term mask_bias(Term mask, Term scores) {
  const Term bias = mask.dtype() == DType::boolean ? keep(mask, ops::scalar_like(scores, 0), -infinity)
                                                   : ops::cast(mask, scores.dtype());
  if (bias.rank() == 0) return bias;
  mask.builder().require_at_most(bias.dim(-1), scores.dim(3), "the mask is longer than the keys");
  const Shape after = joined(Shape(bias.rank() - 1, 0), {scores.dim(3) - bias.dim(-1)});
  return ops::pad(bias, Shape(bias.rank(), 0), after, ops::scalar_like(bias, -infinity));
}

std::int64_t window_size(Node& node, std::string_view name) {
  const std::int64_t size = node.integer(name, -1);
  if (size < -1) fail("{} = {} is neither a size nor -1", name, size);
  return size;
}

/// Returns all that the mask, the padding, causality and the window add to the scores, or null if nothing.
Term total_bias(Node& node, Term scores) {
  const Term mask = node.optional(3);
  const Term past = node.optional(4);
  const Term lengths = node.optional(6);
  if (past && lengths) fail("it has both a past and nonpad_kv_seqlen");
  Term bias = mask ? mask_bias(mask, scores) : Term();
  const auto allow = [&](Term is_visible) {
    bias = keep(is_visible, bias ? bias : ops::scalar_like(scores, 0), -infinity);
  };
  const auto integer = [&](const Dim& value) { return integer_of(node.builder(), value); };

  Term offset = integer(past ? past.dim(2) : 0);
  if (lengths) {
    allow(ops::less(positions_along(scores, 3), heads::per_sample(lengths)));
    offset = heads::per_sample(lengths) - integer(scores.dim(2));
  }
  const Term lead = heads::lead(scores, offset);
  const std::int64_t left = window_size(node, "left_window_size");
  const std::int64_t right = window_size(node, "right_window_size");
  const bool is_causal = node.flag("is_causal");
  if (left >= 0) allow(ops::less_equal(integer(-left), lead));
  if (right >= 0 || is_causal) allow(ops::less_equal(lead, integer(is_causal ? 0 : right)));
  return bias;
}

/// Narrow floats are always computed in f32, so only a wider precision changes anything.
Term in_softmax_precision(Node& node, Term scores) {
  return dtype_attribute(node, "softmax_precision") == DType::f64 ? ops::cast(scores, DType::f64) : scores;
}

/// The inputs are 0 query, 1 key, 2 value, 3 mask, 4 past_key, 5 past_value and 6 nonpad_kv_seqlen.
Terms attention(Node& node) {
  const auto as_heads = [&](std::size_t input, std::string_view count) {
    if (node[input].rank() == 3) return heads::split(node[input], count_attribute(node, count));
    node.disregard({count});
    return of_rank(node[input], 4);
  };
  if (!node.optional(4) != !node.optional(5)) fail("it has only one of past_key and past_value");
  const Term query = as_heads(0, "q_num_heads");
  const Term key = heads::appended(node.optional(4), as_heads(1, "kv_num_heads"));
  const Term value = heads::appended(node.optional(5), as_heads(2, "kv_num_heads"));

  const Term scores = heads::scores(query, key, node.real("scale", 0));
  const Term capped = heads::capped(scores, node.real("softcap", 0));
  const Term bias = total_bias(node, scores);
  const Term biased = ops::broadcast(plus_optional(capped, bias), scores.shape());
  const Term weights = ops::softmax(in_softmax_precision(node, biased), 3);
  // A query that sees no key gives zeros, where softmax gives NaN. A causal mask alone never hides the first
  // key.
  const bool may_see_nothing =
      node.optional(3) || node.optional(6) || window_size(node, "left_window_size") >= 0;
  const auto zero_empty_rows = [&](Term x) {
    if (!may_see_nothing) return x;
    const Term best = ops::reduce(ops::maximizing, ops::with_rank(bias, 4), {3});
    return keep(ops::bit_not(is_equal(best, -infinity)), x, 0);
  };
  const Term y = ops::cast(zero_empty_rows(heads::weighted(weights, value)), query.dtype());

  const Terms stages{scores, capped, biased, zero_empty_rows(weights)};
  const std::int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages)) fail("qk_matmul_output_mode = {} is not supported", stage);
  return {node[0].rank() == 3 ? heads::merge(y) : y, key, value, ops::cast(stages[stage], query.dtype())};
}

Term flex_attention(Node& node) {
  const Term scores = heads::scores(node[0], node[1], node.real("scale", 0));
  const DType precision = dtype_attribute(node, "softmax_precision").value_or(scores.dtype());
  const auto modified = [&](std::string_view name, Term x) {
    if (!node.has(name)) return x;
    const Values results = node.translator().apply(node.graph(name), {x});
    if (results.size() != 1) fail("its {} has {} outputs", name, results.size());
    return ops::broadcast(results.front().tensor(), x.shape());
  };
  const Term weights = ops::softmax(modified("score_mod", ops::cast(scores, precision)), 3);
  return ops::cast(heads::weighted(modified("prob_mod", weights), node[2]), node[0].dtype());
}

Term rotary_embedding(Node& node) {
  const Term positions = node.optional(3);
  const auto table = [&](std::size_t input) {
    return positions ? ops::gather(node[input], positions, 0, /*wraps=*/false) : node[input];
  };
  const Term cosines = table(1);
  return rotate_input(node, cosines, table(2));
}

}  // namespace

Term rotate_input(Node& node, Term cosines, Term sines) {
  const Term input = node[0];
  const Dim width = 2 * of_rank(cosines, 3).dim(2);
  const std::int64_t declared = node.integer("rotary_embedding_dim", 0);
  const std::int64_t count = node.integer("num_heads", 0);
  const Term x = input.rank() == 3 ? heads::split(input, count != 0 ? count : input.dim(2) / max(width, 1))
                                   : of_rank(input, 4);
  node.builder().require_equal(width, declared != 0 ? declared : x.dim(3),
                               "the cosines do not fit the heads");
  const Term y = heads::rotated(x, cosines, sines, node.flag("interleaved"));
  return input.rank() == 3 ? heads::merge(y) : y;
}

Operators attention_operators() {
  return {
      {"Attention", 23, attention},
      {"RotaryEmbedding", 23, rotary_embedding},
      {"ai.onnx.preview.FlexAttention", 1, flex_attention},
  };
}

}  // namespace ingot::onnx
