// The kinds of attention that ONNX Runtime's optimiser and model builder write.
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/lowerings/layers/heads.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::onnx {
namespace {

/// Returns which keys are not padding. The mask holds their counts, their ends and then their starts, or a
/// flag for each key.
Term unpadded(Term mask, Term scores) {
  const Dim& batch = scores.dim(0);
  if (mask.rank() == 2) return is_above(ops::reshape(mask, {mask.dim(0), 1, 1, mask.dim(1)}), 0);
  if (mask.rank() == 3) return is_above(ops::reshape(mask, {mask.dim(0), 1, mask.dim(1), mask.dim(2)}), 0);
  const Term keys = positions_along(scores, 3);
  const auto bound = [&](std::int64_t which) {
    return heads::per_sample(ops::slice(mask, 0, which * batch, batch));
  };
  if (of_rank(mask, 1).dim(0) == 2 * batch) {
    const Term has_begun = ops::less_equal(bound(1), keys);
    return ops::bit_and(has_begun, ops::less(keys, bound(0)));
  }
  mask.builder().require_equal(mask.dim(0), batch, "the mask does not have a length for each sample");
  return ops::less(keys, bound(0));
}

/// The core of Attention and MultiHeadAttention. The keys and values start with `past` earlier ones.
Term attend(Node& node, const Terms& qkv, const Dim& past, Term mask, Term bias) {
  const Term products = heads::scores(qkv[0], qkv[1], node.real("scale", 0));
  const double penalty = node.real("mask_filter_value", -10000);
  Term scores = plus_optional(products, bias);
  if (mask) scores = scores + keep(unpadded(mask, products), ops::scalar_like(scores, 0), penalty);
  if (node.flag("unidirectional"))
    scores = keep(is_below(heads::lead(products, integer_of(node.builder(), past)), 1), scores, -infinity);
  return ops::cast(heads::merge(heads::attend(scores, qkv[2])), node[0].dtype());
}

/// The inputs are 0 input, 1 weights, 2 bias, 3 mask, 4 past keys and values, and 5 attention bias.
Terms projected_attention(Node& node) {
  node.expect("do_rotary", 0);
  node.expect("past_present_share_buffer", 0);
  const Term weights = of_rank(node[1], 2);
  const Shape sizes = node.has("qkv_hidden_sizes") ? to_shape(node.integers("qkv_hidden_sizes"))
                                                   : Shape(3, weights.dim(1) / 3);
  if (sizes.size() != 3) fail("qkv_hidden_sizes = {} is not three sizes", sizes);
  const Terms matrices = lowerings::split(weights, 1, sizes);
  const Terms biases = node.optional(2) ? lowerings::split(of_rank(node[2], 1), 0, sizes) : Terms(3);
  const Term past = node.optional(4);
  Terms qkv;
  for (const std::int64_t i : count_from(0, 3)) {
    const Term part = heads::split(plus_optional(ops::matmul(node[0], matrices[i]), biases[i]),
                                   count_attribute(node, "num_heads"));
    const bool has_past = past && i > 0;
    qkv.push_back(
        has_past ? heads::appended(ops::gather(of_rank(past, 5), integer_of(node.builder(), i - 1), 0), part)
                 : part);
  }
  const Term y = attend(node, qkv, past ? past.dim(3) : 0, node.optional(3), node.optional(5));
  if (!node.wants_output(1)) return {y};
  return {y, ops::concat({ops::with_rank(qkv[1], 5), ops::with_rank(qkv[2], 5)}, 0)};
}

/// Returns the query, key and value. An input [batch, tokens, heads, n, width] holds n of them.
Terms separate_inputs(Node& node) {
  Terms qkv;
  for (std::size_t input = 0; qkv.size() < 3; ++input) {
    const Term x = node[input];
    if (x.rank() != 5) {
      qkv.push_back(x);
      continue;
    }
    const std::int64_t packed_count = 3 - std::ssize(qkv);
    node.builder().require_equal(x.dim(3), packed_count,
                                 "a packed input does not hold the rest of query, key and value");
    for (const std::int64_t i : count_from(0, packed_count))
      qkv.push_back(merge_from(ops::slice(x, 3, i, 1), 2));
  }
  return qkv;
}

/// The inputs are 0 query, 1 key, 2 value, 3 bias, 4 padding mask, 5 attention bias, 6 past key and 7 past
/// value.
Terms multi_head_attention(Node& node) {
  Terms qkv = separate_inputs(node);
  // Keys and values of rank 4 come from a cache, so their bias has already been added.
  const Shape sizes =
      mapped(qkv, [](Term x) { return x.rank() == 4 ? x.dim(1) * x.dim(3) : of_rank(x, 3).dim(2); });
  const Terms biases = node.optional(3) ? lowerings::split(of_rank(node[3], 1), 0, sizes) : Terms(3);
  for (const std::int64_t i : count_from(0, 3)) {
    if (qkv[i].rank() == 3)
      qkv[i] = heads::split(plus_optional(qkv[i], biases[i]), count_attribute(node, "num_heads"));
    if (i > 0) qkv[i] = heads::appended(node.optional(5 + i), qkv[i]);
  }
  const Dim past = node.optional(6) ? node[6].dim(2) : 0;
  return {attend(node, qkv, past, node.optional(4), node.optional(5)), qkv[1], qkv[2]};
}

/// Returns a cache of `capacity` tokens. Each sample has the first `past_length` of its past, then `x`, then
/// zeros.
Term updated_cache(Term past, Term x, Term past_length, const Dim& capacity) {
  const Shape shape{x.dim(0), x.dim(1), capacity, x.dim(3)};
  const Term token = along(ops::iota(x.builder(), capacity), 2, 4) - past_length;
  const Term last = integer_of(x.builder(), x.dim(2) - 1);
  const Term nearest = ops::broadcast(ops::minimum(ops::relu(token), last), shape);
  const Term fresh = keep(ops::less_equal(token, last), ops::gather_along(x, nearest, 2), 0);
  if (!past) return fresh;
  return ops::select(is_below(token, 0), ops::placed(of_rank(past, 4), 2, 0, capacity), fresh);
}

Terms grouped_inputs(Node& node) {
  const std::int64_t queries = count_attribute(node, "num_heads");
  const std::int64_t keys = count_attribute(node, "kv_num_heads");
  if (node.optional(1))
    return {heads::split(node[0], queries), heads::split(node[1], keys), heads::split(node[2], keys)};
  return lowerings::split(heads::split(node[0], Dim(queries) + 2 * Dim(keys)), 1, {queries, keys, keys});
}

/// The inputs are 0 query, 1 key, 2 value, 3 past key, 4 past value, 5 each sample's length minus 1, 6 the
/// total length, 7 cosines, 8 sines, 9 positions and 10 attention bias.
Terms group_query_attention(Node& node) {
  node.expect("causal", 1);
  node.expect("qk_output", 0);
  if (node.integer("smooth_softmax", 0) == 1) fail("smooth_softmax = 1 is not supported");
  Terms qkv = grouped_inputs(node);
  const Dim tokens = qkv[0].dim(2);
  const Dim total = read_dim(node.symbols(), node[6]);
  const Term lengths = heads::per_sample(node[5]) + 1;
  // A first prompt has no past, and is padded at its end.
  const Term past_length = ops::relu(lengths - integer_of(node.builder(), tokens));

  const bool is_interleaved = node.flag("rotary_interleaved");
  const Terms rotary{node.optional(7), node.optional(8), node.optional(9)};
  if (node.flag("do_rotary")) {
    const Term positions =
        rotary[2] ? rotary[2] : merge_from(past_length, 1) + ops::iota(node.builder(), tokens);
    const Term cosines = ops::gather(node[7], positions, 0, /*wraps=*/false);
    const Term sines = ops::gather(node[8], positions, 0, /*wraps=*/false);
    for (const std::size_t i : {0, 1}) qkv[i] = heads::rotated(qkv[i], cosines, sines, is_interleaved);
  }
  const Dim capacity = node.optional(3) ? max(of_rank(node[3], 4).dim(2), total) : total;
  const Term key = updated_cache(node.optional(3), qkv[1], past_length, capacity);
  const Term value = updated_cache(node.optional(4), qkv[2], past_length, capacity);

  const Term products = heads::scores(qkv[0], ops::slice(key, 2, 0, total), node.real("scale", 0));
  const Term scores = plus_optional(heads::capped(products, node.real("softcap", 0)), node.optional(10));
  const Term lead = heads::lead(products, past_length);
  Term is_visible = is_below(lead, 1);
  if (const std::int64_t window = node.integer("local_window_size", -1); window > 0)
    is_visible = ops::bit_and(is_visible, ops::less(integer_of(node.builder(), -window), lead));
  const Term y = heads::attend(keep(is_visible, scores, -infinity), ops::slice(value, 2, 0, total));
  return {ops::cast(heads::merge(y), node[0].dtype()), key, value};
}

Term microsoft_rotary_embedding(Node& node) {
  node.expect("is_packed_batching", 0);
  if (node.real("scale", 1) != 1) fail("a scale other than 1 is not supported");
  Term positions = ops::cast(node[1], DType::i64);
  if (positions.rank() < 2) {
    const Dim tokens = node[0].rank() == 3 ? node[0].dim(1) : of_rank(node[0], 4).dim(2);
    positions = ops::with_rank(as_scalar(positions) + ops::iota(node.builder(), tokens), 2);
  }
  const Term cosines = ops::gather(node[2], positions, 0, /*wraps=*/false);
  return rotate_input(node, cosines, ops::gather(node[3], positions, 0, /*wraps=*/false));
}

}  // namespace

Operators microsoft_attention_operators() {
  return {
      {"com.microsoft.Attention", 1, projected_attention},
      {"com.microsoft.GroupQueryAttention", 1, group_query_attention},
      {"com.microsoft.MultiHeadAttention", 1, multi_head_attention},
      {"com.microsoft.RotaryEmbedding", 1, microsoft_rotary_embedding},
  };
}

}  // namespace ingot::onnx
