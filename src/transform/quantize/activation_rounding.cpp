// Rounds the activations of products with block-quantized weights, and makes each such product one operator:
//
//   matmul(x, transpose(decode_blocks(w)))   →   matmul(round_blocks(x), transpose(decode_blocks(w)))
//                                            →   block_product(encode_activations(x), w)
//
// Products that read one value share its rounding, once common code is eliminated.
#include "transform/quantize/activation_rounding.hpp"

#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/blocks/block_product.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {
namespace {

/// The second operand of a product, if it is one packed matrix or a choice among several.
struct BlockWeights {
  Term decoded;
  Term chosen;  ///< the positions of the experts, or null
  bool wraps = true;

  const ops::DecodeBlocks& matrix() const { return *decoded.made_by<ops::DecodeBlocks>(); }
};

/// Returns the matrices of which `w` is the transpose, or a null term. A transpose that moves only an axis of
/// one element may have become a reshape.
Term untransposed(Term w) {
  if (w.made_by<ops::Transpose>() == nullptr && w.made_by<ops::Reshape>() == nullptr) return {};
  Integers swapped = count_from(0, w.rank());
  std::swap(swapped.back(), swapped.end()[-2]);
  if (const auto* transposing = w.made_by<ops::Transpose>())
    return transposing->permutation == swapped ? w.operand(0) : Term();
  const bool is_vector = w.dim(-1) == 1 || w.dim(-2) == 1;
  return is_vector && w.operand(0).shape() == permuted(w.shape(), swapped) ? w.operand(0) : Term();
}

std::optional<BlockWeights> block_weights_of(Term product) {
  BlockWeights weights{untransposed(product.operand(1))};
  if (!weights.decoded || product.operand(0).dtype() != DType::f32) return std::nullopt;
  if (const auto* gather = weights.decoded.made_by<ops::Gather>(); gather != nullptr && gather->axis == 0)
    weights = {weights.decoded.operand(0), weights.decoded.operand(1), gather->wraps};
  const auto* matrix = weights.decoded.made_by<ops::DecodeBlocks>();
  if (matrix == nullptr || !matrix->is_packed || !matrix->filter.empty() ||
      weights.decoded.rank() != (weights.chosen ? 3 : 2))
    return std::nullopt;
  return weights;
}

Term with_rounded_activations(Term y) {
  const auto weights = block_weights_of(y);
  const Term x = y.operand(0);
  if (!weights || !weights->matrix().format().is_quantized() || x.made_by<ops::RoundBlocks>() != nullptr)
    return {};
  return ops::matmul(ops::round_blocks(x), y.operand(1));
}

Term as_block_product(Term y, bool on_integers) {
  const auto weights = block_weights_of(y);
  if (!weights) return {};
  const ops::DecodeBlocks& matrix = weights->matrix();
  Term x = y.operand(0);
  if (on_integers && ops::takes_encoded_rows(matrix.format()) && x.made_by<ops::RoundBlocks>() != nullptr &&
      x.dim(-1).is_constant())
    x = y.builder().add(ops::EncodeActivations(), {x.operand(0)});
  Terms operands{x, weights->decoded.operand(0)};
  if (const Term chosen = weights->chosen)
    operands.push_back(ops::reshape(chosen, joined(chosen.shape(), {1})));
  return y.builder().add(ops::BlockProduct(matrix, weights->wraps), operands);
}

}  // namespace

void round_activations(graph::Function& function) {
  rewrite(function, {{"round-activations", operation<ops::MatMul>(), with_rounded_activations,
                      rounds("the user asked for int8 activations")}});
}

void form_block_products(bool on_integers, graph::Function& function) {
  rewrite(function, {{"block-product", operation<ops::MatMul>(),
                      [&](Term y) { return as_block_product(y, on_integers); },
                      rounds("it sums the same products in another order")}});
}

}  // namespace ingot::passes
