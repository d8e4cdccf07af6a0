// Normalization layers, softmax and their relatives.
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/training_hints.hpp"

namespace ingot::onnx {
namespace {

using AlongAxis = Term (*)(Term x, std::int64_t axis);

Term hardmax(Term x, std::int64_t axis) {
  const Term first = first_greatest(x, axis);
  return ops::cast(ops::equal(positions_along(x, axis), first), x.dtype());
}

Translation along_axis(AlongAxis function) {
  return [=](Node& node) { return function(node[0], node.axis(node[0], -1)); };
}

/// Treats all the axes from `axis` on as one.
Translation from_axis_on(AlongAxis function) {
  return [=](Node& node) {
    const Term x = node[0];
    const std::int64_t axis = node.axis(x, 1);
    return ops::reshape(function(merge_from(x, axis), axis), x.shape());
  };
}

Term with_channels(Term x) {
  if (x.rank() < 2) fail("it takes [batch, channels, ...], not {}", x.type());
  return x;
}

double read_epsilon(Node& node) { return node.real("epsilon", 1e-5); }

/// Returns the input in the dtype of its statistics, which is never narrower than f32.
Term stashed(Node& node) {
  return dtype_attribute(node, "stash_type") == DType::f64 ? ops::cast(node[0], DType::f64)
                                                           : ops::widened(node[0]);
}

/// Normalizes by the batch's own statistics. Returns the result, the running statistics, and the batch's.
Terms train_batch_norm(Node& node, Term x, Term in_inference, double momentum) {
  const auto [mean, variance] = moments(ops::widened(x), joined({0}, count_from(2, x.rank())));
  const Terms fresh{merge_from(mean, 0), merge_from(variance, 0)};
  Terms outputs{ops::batch_norm(x, merge_from(node[1], 0), merge_from(node[2], 0), fresh[0], fresh[1], 1,
                                read_epsilon(node))};
  for (const std::size_t i : {0, 1}) {
    const Term earlier = node[3 + i];
    const Term sample = ops::reshape(fresh[i], earlier.shape());
    const Term running = plus_optional(sample * (1 - momentum), ops::widened(earlier) * momentum);
    outputs.push_back(ops::cast(running, earlier.dtype()));
    outputs.front() = ops::track_statistic(outputs.front(), earlier, sample, momentum);
  }
  outputs.front() = ops::if_training(outputs.front(), in_inference);
  return joined(outputs, mapped(fresh, [&](Term statistic) { return ops::cast(statistic, x.dtype()); }));
}

Terms batch_norm(Node& node) {
  node.disregard({"is_test"});
  Term x = node[0].rank() == 1 ? ops::reshape(node[0], {node[0].dim(0), 1}) : with_channels(node[0]);
  if (!node.flag("spatial", true)) x = merge_from(x, 1);  // each position has statistics of its own
  const double momentum = node.real("momentum", 0.9);
  const bool is_training = node.opset() < 14 ? node.wants_output(1) : node.flag("training_mode");
  const auto vector = [&](std::size_t input) { return merge_from(node[input], 0); };
  const Term y = ops::batch_norm(x, vector(1), vector(2), vector(3), vector(4), 1, read_epsilon(node));
  Terms outputs = is_training ? train_batch_norm(node, x, y, momentum) : Terms{y};
  outputs.front() = ops::reshape(outputs.front(), node[0].shape());
  return outputs;
}

Terms layer_norm(Node& node) {
  const Term x = stashed(node);
  const std::int64_t axis = node.axis(x, -1);
  const Term scaled = ops::layer_norm(x, axis, read_epsilon(node)) * ops::cast(node[1], x.dtype());
  const Term y = ops::cast(plus_optional(scaled, node.optional(2)), node[0].dtype());
  if (!node.wants_output(1) && !node.wants_output(2)) return {y};

  const DType stash = dtype_attribute(node, "stash_type").value_or(DType::f32);
  const auto [mean, variance] = moments(x, count_from(axis, x.rank()));
  return {y, ops::cast(mean, stash), ops::cast(1 / ops::sqrt(variance + read_epsilon(node)), stash)};
}

Terms rms_norm(Node& node) {
  const Term x = stashed(node);
  const Term factor = inverse_rms(x, node.axis(x, -1), read_epsilon(node));
  return {ops::cast(x * factor * ops::cast(node[1], x.dtype()), node[1].dtype()),
          ops::cast(factor, DType::f32)};
}

/// Scales and shifts along the second axis.
Term per_channel_affine(Node& node, Term x) {
  const auto parameter = [&](std::size_t input) {
    return ops::cast(along(node[input], 1, x.rank()), x.dtype());
  };
  const Term scaled = x * parameter(1);
  return ops::broadcast(scaled + parameter(2), x.shape());
}

Term instance_norm(Node& node, Term x) {
  const Term rows = ops::layer_norm(merge_from(with_channels(x), 2), 2, read_epsilon(node));
  return per_channel_affine(node, ops::reshape(rows, x.shape()));
}

Term group_norm(Node& node) {
  const Term x = with_channels(stashed(node));
  const Term rows = normalize_groups(x, count_attribute(node, "num_groups"), read_epsilon(node));
  // Before opset 21, the scale and the bias are for each group.
  const Term y = per_channel_affine(node, node.opset() < 21 ? rows : ops::reshape(rows, x.shape()));
  return ops::cast(ops::reshape(y, x.shape()), node[0].dtype());
}

Term lp_norm(Node& node, Term x) {
  const std::int64_t order = node.integer("p", 2);
  if (order != 1 && order != 2) fail("p = {} is neither 1 nor 2", order);
  const Term total = ops::reduce(ops::summing, order == 1 ? ops::absolute(x) : x * x, {node.axis(x, -1)});
  return keep(ops::bit_not(is_equal(total, 0)), x / (order == 1 ? total : ops::sqrt(total)), 0);
}

Term mean_variance_norm(Node& node, Term x) {
  Integers axes = mapped(node.integers("axes", Integers{0, 2, 3}),
                         [&](std::int64_t axis) { return normalize_axis(axis, x.rank()); });
  if (axes.empty()) axes = count_from(0, x.rank());
  const auto [mean, variance] = moments(x, axes);
  const Term deviation = x - mean;
  return deviation / (ops::sqrt(variance) + node.real("epsilon", 1e-9));
}

Term lrn(Node& node, Term x) {
  const std::int64_t size = count_attribute(node, "size");
  return local_response_norm(with_channels(x), {.size = size,
                                                .bias = node.real("bias", 1),
                                                .scale = node.real("alpha", 1e-4) / static_cast<double>(size),
                                                .power = node.real("beta", 0.75)});
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", 6, batch_norm},
      {"GroupNormalization", 18, group_norm},
      {"Hardmax", 1, from_axis_on(hardmax)},
      {"Hardmax", 13, along_axis(hardmax)},
      {"InstanceNormalization", 6, widening(instance_norm)},
      {"LRN", 1, widening(lrn)},
      {"LayerNormalization", 17, layer_norm},
      {"LogSoftmax", 1, from_axis_on(log_softmax)},
      {"LogSoftmax", 13, along_axis(log_softmax)},
      {"LpNormalization", 1, widening(lp_norm)},
      {"MeanVarianceNormalization", 9, widening(mean_variance_norm)},
      {"RMSNormalization", 23, rms_norm},
      {"SimplifiedLayerNormalization", 1, rms_norm},
      {"Softmax", 1, from_axis_on(ops::softmax)},
      {"Softmax", 13, along_axis(ops::softmax)},
      {"com.microsoft.SimplifiedLayerNormalization", 1, rms_norm},
  };
}

}  // namespace ingot::onnx
