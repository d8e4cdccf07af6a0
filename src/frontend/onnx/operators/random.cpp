// Random operators. As in ONNX Runtime, a node with a `seed` gives the same sequence of results in every
// session, and advances from one run to the next.
#include <bit>

#include "frontend/lowerings/math/distributions.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/training_hints.hpp"

namespace ingot::onnx {
namespace {

Term key_of(Node& node) {
  return random_key(node.builder(), node.has("seed")
                                        ? std::optional(std::bit_cast<std::int64_t>(node.real("seed")))
                                        : std::nullopt);
}

using Distribution = Term (*)(Node& node, DType dtype, const Shape& shape);

Term uniform(Node& node, DType dtype, const Shape& shape) {
  return random_uniform(key_of(node), dtype, shape, node.real("low", 0), node.real("high", 1));
}

Term normal(Node& node, DType dtype, const Shape& shape) {
  return random_normal(key_of(node), dtype, shape, node.real("mean", 0), node.real("scale", 1));
}

Term bernoulli(Node& node, DType dtype, const Shape& /*shape*/) {
  return ops::cast(lowerings::bernoulli(key_of(node), node[0]), dtype);
}

Translation shaped_by_attribute(Distribution distribution) {
  return [=](Node& node) {
    const DType dtype = dtype_attribute(node, "dtype").value_or(DType::f32);
    return distribution(node, dtype, checked_shape(node.integers("shape")));
  };
}

Translation like_input(Distribution distribution) {
  return [=](Node& node) {
    return distribution(node, dtype_attribute(node, "dtype").value_or(node[0].dtype()), node[0].shape());
  };
}

Term multinomial(Node& node) {
  const std::int64_t samples = node.has("sample_size") ? count_attribute(node, "sample_size") : 1;
  return ops::cast(categorical(key_of(node), node[0], samples),
                   dtype_attribute(node, "dtype").value_or(DType::i32));
}

Terms dropout(Node& node) {
  node.disregard({"is_test", "ratio"});  // before opset 12, the runtime chooses whether to train
  const Term x = node[0];
  const Term given_ratio = node.optional(1);
  const Term is_training = node.optional(2);
  const auto seed = node.has("seed") ? std::optional(node.integer("seed")) : std::nullopt;
  const Term keeps_all = ops::broadcast(
      ops::scalar_of(node.builder(), 1, node.opset() < 10 ? x.dtype() : DType::boolean), x.shape());
  if (!is_training || known_dims(is_training) == Dims{0}) return {x, keeps_all};

  const Term ratio = given_ratio ? as_scalar(given_ratio) : ops::scalar_like(x, 0.5);
  const auto [result, mask] =
      lowerings::dropout(random_key(node.builder(), seed), x, keep(as_scalar(is_training), ratio, 0));
  // A mode that is known only at run time stays the caller's choice.
  if (!known_dims(is_training)) return {result, mask};
  return {ops::if_training(result, x), ops::if_training(ops::cast(mask, keeps_all.dtype()), keeps_all)};
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", 15, like_input(bernoulli)},
      {"Dropout", 6, dropout},
      {"Multinomial", 7, multinomial},
      {"RandomNormal", 1, shaped_by_attribute(normal)},
      {"RandomNormalLike", 1, like_input(normal)},
      {"RandomUniform", 1, shaped_by_attribute(uniform)},
      {"RandomUniformLike", 1, like_input(uniform)},
  };
}

}  // namespace ingot::onnx
