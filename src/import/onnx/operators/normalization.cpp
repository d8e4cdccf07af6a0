#include "import/onnx/operators.hpp"
#include "ops/composites.hpp"
#include "ops/elementwise.hpp"
#include "ops/movement.hpp"
#include "ops/reductions.hpp"

namespace ingot::onnx {
namespace {

using AlongAxis = Term (*)(Term x, std::int64_t axis);

Term log_softmax(Term x, std::int64_t axis) {
  const Term wide = ops::cast(x, arithmetic_dtype(x.dtype()));
  const Term shifted = wide - ops::reduce(ops::maximizing, wide, {axis});
  return ops::cast(shifted - ops::log(ops::reduce(ops::summing, ops::exp(shifted), {axis})), x.dtype());
}

Translation along_axis(AlongAxis function) {
  return [=](Node& node) { return function(node[0], node.axis(node[0], -1)); };
}

/// Treats all the axes from `axis` on as one.
Translation from_axis_on(AlongAxis function) {
  return [=](Node& node) {
    const Term x = node[0];
    const std::int64_t axis = node.axis(x, 1);
    const Shape rows = joined(part(x.shape(), 0, axis), {product(part(x.shape(), axis, x.rank()))});
    return ops::reshape(function(ops::reshape(x, rows), axis), x.shape());
  };
}

Term batch_norm(Node& node) {
  node.disregard({"is_test", "momentum"});  // before opset 14, it is further outputs that ask for training
  node.expect("training_mode", 0);
  node.expect("spatial", 1);
  const Term x = node[0];
  const Term batch = x.rank() == 1 ? ops::reshape(x, {x.dim(0), 1}) : x;
  return ops::reshape(
      ops::batch_norm(batch, node[1], node[2], node[3], node[4], 1, node.real("epsilon", 1e-5)), x.shape());
}

Terms layer_norm(Node& node) {
  node.expect("stash_type", 1);
  const Term x = node[0];
  const std::int64_t axis = node.axis(x, -1);
  const double epsilon = node.real("epsilon", 1e-5);
  Term y = ops::layer_norm(x, axis, epsilon) * node[1];
  if (const Term bias = node.optional(2)) y = y + bias;
  if (!node.wants_output(1) && !node.wants_output(2)) return {y};

  const Integers axes = count_from(axis, x.rank());
  const Term stashed = ops::cast(x, DType::f32);
  const Term mean = ops::mean(stashed, axes);
  const Term deviation = stashed - mean;
  return {y, mean, 1 / ops::sqrt(ops::mean(deviation * deviation, axes) + epsilon)};
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", 6, batch_norm},        {"LayerNormalization", 17, layer_norm},
      {"LogSoftmax", 1, from_axis_on(log_softmax)}, {"LogSoftmax", 13, along_axis(log_softmax)},
      {"Softmax", 1, from_axis_on(ops::softmax)},   {"Softmax", 13, along_axis(ops::softmax)},
  };
}

}  // namespace ingot::onnx
