// The losses of classification.
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/onnx/operators/common.hpp"

namespace ingot::onnx {
namespace {

Term total(Term x) { return as_scalar(ops::reduce(ops::summing, x, count_from(0, x.rank()))); }

/// `log_probabilities` is [batch, classes, ...].
Term negative_log_likelihood(Node& node, Term log_probabilities) {
  if (log_probabilities.rank() < 2) fail("it takes [batch, classes, ...], not {}", log_probabilities.type());
  Term labels = ops::cast(of_rank(node[1], log_probabilities.rank() - 1), DType::i64);
  Term is_counted = ops::scalar_of(node.builder(), 1, DType::boolean);
  if (node.has("ignore_index")) {
    const Term ignored = integer_of(node.builder(), node.integer("ignore_index"));
    is_counted = ops::bit_not(ops::equal(labels, ignored));
    labels = keep(is_counted, labels, 0);
  }
  const Term given = node.optional(2);
  const Term weights = given ? ops::gather(ops::widened(of_rank(given, 1)), labels, 0, /*wraps=*/false)
                             : ops::broadcast(ops::scalar_like(log_probabilities, 1), labels.shape());
  const Term chosen = ops::reshape(
      ops::gather_along(log_probabilities, unsqueeze(labels, 1), 1, /*wraps=*/false), labels.shape());
  const Term losses = keep(is_counted, ops::negate(chosen) * weights, 0);

  const std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  return reduction == "sum" ? total(losses) : total(losses) / total(keep(is_counted, weights, 0));
}

Terms cross_entropy(Node& node) {
  const Term scores = node[0];
  const Term log_probabilities = log_softmax(ops::widened(scores), normalize_axis(1, scores.rank()));
  return {ops::cast(negative_log_likelihood(node, log_probabilities), scores.dtype()),
          ops::cast(log_probabilities, scores.dtype())};
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", 12, widening(negative_log_likelihood)},
      {"SoftmaxCrossEntropyLoss", 12, cross_entropy},
  };
}

}  // namespace ingot::onnx
