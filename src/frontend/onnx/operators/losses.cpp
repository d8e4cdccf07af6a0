// The losses of classification.
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/onnx/operators/common.hpp"

namespace ingot::onnx {
namespace {

Term total(Term x) { return as_scalar(ops::reduce(ops::summing, x, count_from(0, x.rank()))); }

/// `logarithms` holds log probabilities, as [batch, classes, ...].
Term negative_log_likelihood(Node& node, Term logarithms) {
  if (logarithms.rank() < 2) fail("it takes [batch, classes, ...], not {}", logarithms.type());
  Term labels = ops::cast(of_rank(node[1], logarithms.rank() - 1), DType::i64);
  Term counts = ops::scalar_of(node.builder(), 1, DType::boolean);
  if (node.has("ignore_index")) {
    const Term ignored = integer_of(node.builder(), node.integer("ignore_index"));
    counts = ops::bit_not(ops::equal(labels, ignored));
    labels = keep(counts, labels, 0);
  }
  const Term given = node.optional(2);
  const Term weights = given ? ops::gather(ops::widened(of_rank(given, 1)), labels, 0, /*wraps=*/false)
                             : ops::broadcast(ops::scalar_like(logarithms, 1), labels.shape());
  const Term chosen =
      ops::reshape(ops::gather_along(logarithms, unsqueeze(labels, 1), 1, /*wraps=*/false), labels.shape());
  const Term losses = keep(counts, ops::negate(chosen) * weights, 0);

  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? total(losses) : total(losses) / total(keep(counts, weights, 0));
}

Terms cross_entropy(Node& node) {
  const Term scores = node[0];
  const Term logarithms = log_softmax(ops::widened(scores), normalize_axis(1, scores.rank()));
  return {ops::cast(negative_log_likelihood(node, logarithms), scores.dtype()),
          ops::cast(logarithms, scores.dtype())};
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", 12, widening(negative_log_likelihood)},
      {"SoftmaxCrossEntropyLoss", 12, cross_entropy},
  };
}

}  // namespace ingot::onnx
