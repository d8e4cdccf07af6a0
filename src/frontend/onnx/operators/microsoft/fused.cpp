// The fused operators that ONNX Runtime's optimiser writes into transformers, other than attention.
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::onnx {
namespace {

constexpr double default_epsilon = 1e-12;

Term last_axis_norm(Node& node, Term x, Term scale, Term bias) {
  const Term normal = ops::layer_norm(x, normalize_axis(-1, x.rank()), node.real("epsilon", default_epsilon));
  return plus_optional(normal * ops::widened(scale), bias);
}

Term skip_sum(Node& node, std::size_t bias) {
  // The bias comes first, where it can join the matmul that made the input.
  return plus_optional(plus_optional(ops::widened(node[0]), node.optional(bias)), node[1]);
}

/// The outputs between the result and the sum are statistics for training.
Terms with_sum(Node& node, Term y, Term sum) {
  if (node.wants_output(1) || node.wants_output(2)) fail("its outputs for training are not supported");
  return {ops::cast(y, node[0].dtype()), Term(), Term(), ops::cast(sum, node[0].dtype())};
}

Terms skip_layer_norm(Node& node) {
  const Term sum = skip_sum(node, 4);
  return with_sum(node, last_axis_norm(node, sum, node[2], node.optional(3)), sum);
}

Terms skip_rms_norm(Node& node) {
  const Term sum = skip_sum(node, 3);
  const Term factor = inverse_rms(sum, normalize_axis(-1, sum.rank()), node.real("epsilon", default_epsilon));
  return with_sum(node, sum * factor * ops::widened(node[2]), sum);
}

/// The inputs are 0 word ids, 1 segment ids, 2 to 4 the word, position and segment tables, 5 scale, 6 bias, 7
/// mask and 8 position ids.
Terms embed_layer_norm(Node& node) {
  node.disregard({"mask_index_type"});  // it is for shape inference
  const Term words = of_rank(node[0], 2);
  const auto embedded = [&](std::size_t table, Term ids) {
    return ops::widened(ops::gather(node[table], ids, 0, /*wraps=*/false));
  };
  Term sum = embedded(2, words);
  sum = sum + embedded(3, node.optional(8) ? node[8] : positions_along(words, 1));
  if (const Term segments = node.optional(1)) sum = sum + embedded(4, segments);
  const Term y = ops::cast(last_axis_norm(node, sum, node[5], node[6]), node[2].dtype());
  sum = ops::cast(sum, node[2].dtype());

  const Term mask = node.optional(7);
  const Term lengths =
      mask ? merge_from(ops::reduce(ops::summing, ops::cast(is_equal(mask, 1), DType::i32), {1}), 0)
           : zeros(node.builder(), DType::i32, {words.dim(0)});
  return {y, lengths, sum};
}

Term fused_matmul(Node& node) {
  const auto operand = [&](std::size_t input, std::string_view batch_flag, std::string_view matrix_flag) {
    Term x = node[input];
    if (node.flag(batch_flag) && x.rank() > 2) x = ops::move_axis(x, 0, x.rank() - 2);
    return node.flag(matrix_flag) ? swap_last_axes(x) : x;
  };
  const Term left = operand(0, "transBatchA", "transA");
  return ops::matmul(left, operand(1, "transBatchB", "transB")) * node.real("alpha", 1);
}

}  // namespace

Operators microsoft_fused_operators() {
  return {
      {"com.microsoft.BiasGelu", 1,
       widening([](Node& node, Term x) { return ops::gelu(plus_optional(x, node[1])); })},
      {"com.microsoft.EmbedLayerNormalization", 1, embed_layer_norm},
      {"com.microsoft.FastGelu", 1,
       widening([](Node& node, Term x) { return ops::gelu(plus_optional(x, node.optional(1)), true); })},
      {"com.microsoft.FusedMatMul", 1, fused_matmul},
      {"com.microsoft.Gelu", 1, [](Node& node) { return ops::gelu(node[0]); }},
      {"com.microsoft.QuickGelu", 1,
       widening([](Node& node, Term x) { return x * ops::sigmoid(x * node.real("alpha", 1.702)); })},
      {"com.microsoft.SkipLayerNormalization", 1, skip_layer_norm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", 1, skip_rms_norm},
  };
}

}  // namespace ingot::onnx
