// Random operators. An element is a hash of the node's seed and its own position, so a model stays a pure
// function: it gives the same numbers on every run, on any number of threads.
#include <bit>
#include <cmath>
#include <numbers>

#include "import/onnx/operators/formulas.hpp"

namespace ingot::onnx {
namespace {

using namespace formulas;

/// Nodes without a seed differ by their names, hashed with FNV-1a.
std::uint64_t seed_of(Node& node) {
  if (node.has("seed")) return std::bit_cast<std::uint64_t>(node.real("seed"));
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : node.name()) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  return hash;
}

Term word(graph::Builder& builder, std::uint64_t value) {
  return ops::constant(builder, Tensor::of_integers(DType::u64, {}, {static_cast<std::int64_t>(value)}));
}

/// The finaliser of SplitMix64.
Term scrambled(Term x) {
  const auto folded = [](Term y, int shift) {
    return ops::bit_xor(y, ops::shift_right(y, word(y.builder(), shift)));
  };
  x = folded(x, 30) * word(x.builder(), 0xbf58476d1ce4e5b9);
  x = folded(x, 27) * word(x.builder(), 0x94d049bb133111eb);
  return folded(x, 31);
}

/// Strictly between 0 and 1, in f64 for f64 and otherwise in f32.
Term uniform(graph::Builder& builder, std::uint64_t seed, DType dtype, const Shape& shape) {
  const Term position = ops::cast(ops::iota(builder, product(shape)), DType::u64);
  const Term start = scrambled(word(builder, seed));
  const Term hash = scrambled(position * word(builder, 0x9e3779b97f4a7c15) + start);
  const DType real = dtype == DType::f64 ? dtype : DType::f32;
  const int bits = traits(real).fraction_bits;
  const Term steps =
      ops::cast(ops::shift_right(hash, word(builder, 64 - bits)), integer_dtype(size_of(real), true));
  return ops::reshape((ops::cast(steps, real) + 0.5) * std::ldexp(1.0, -bits), shape);
}

using Distribution = Term (*)(Node& node, DType dtype, const Shape& shape);

Term between(Node& node, DType dtype, const Shape& shape) {
  const double low = node.real("low", 0);
  return uniform(node.builder(), seed_of(node), dtype, shape) * (node.real("high", 1) - low) + low;
}

/// By the method of Box and Muller.
Term normal(Node& node, DType dtype, const Shape& shape) {
  const Term radius = ops::sqrt(ops::log(uniform(node.builder(), seed_of(node), dtype, shape)) * -2);
  const Term angle = uniform(node.builder(), ~seed_of(node), dtype, shape) * (2 * std::numbers::pi);
  return radius * ops::cos(angle) * node.real("scale", 1) + node.real("mean", 0);
}

Term bernoulli(Node& node, DType /*dtype*/, const Shape& shape) {
  const Term probability = ops::widened(node[0]);
  return ops::less(uniform(node.builder(), seed_of(node), probability.dtype(), shape), probability);
}

Translation of_shape(Distribution distribution) {
  return [=](Node& node) {
    const DType dtype = dtype_attribute(node, "dtype").value_or(DType::f32);
    const Integers shape = node.integers("shape");
    const auto is_dim = [](std::int64_t dim) { return dim >= dim_range.low && dim <= dim_range.high; };
    if (!std::ranges::all_of(shape, is_dim)) fail("{} is not a possible shape", to_string(shape));
    return ops::cast(distribution(node, dtype, to_shape(shape)), dtype);
  };
}

Translation like_input(Distribution distribution) {
  return [=](Node& node) {
    const DType dtype = dtype_attribute(node, "dtype").value_or(node[0].dtype());
    return ops::cast(distribution(node, dtype, node[0].shape()), dtype);
  };
}

/// With Gumbel noise added to the log probabilities, each class is the greatest as often as it is likely.
Term multinomial(Node& node) {
  const Term x = ops::widened(of_rank(node[0], 2));
  const std::int64_t samples = node.has("sample_size") ? count_attribute(node, "sample_size") : 1;
  const Term noise = uniform(node.builder(), seed_of(node), x.dtype(), {x.dim(0), samples, x.dim(1)});
  const Term scores = ops::reshape(x, {x.dim(0), 1, x.dim(1)}) - ops::log(ops::negate(ops::log(noise)));
  return ops::cast(merge_from(first_greatest(scores, 2), 1),
                   dtype_attribute(node, "dtype").value_or(DType::i32));
}

Terms dropout(Node& node) {
  node.disregard({"is_test", "ratio"});  // before opset 12, it is the runtime that chooses to train
  const Term x = node[0];
  const Term given_ratio = node.optional(1);
  const Term is_training = node.optional(2);
  const std::int64_t seed = node.integer("seed", 0);
  if (!is_training || known_dims(is_training) == Dims{0}) {
    const DType mask = node.opset() < 10 ? x.dtype() : DType::boolean;
    return {x, ops::broadcast(ops::scalar_of(node.builder(), 1, mask), x.shape())};
  }
  const Term wide = ops::widened(x);
  const Term asked =
      given_ratio ? ops::cast(as_scalar(given_ratio), wide.dtype()) : ops::scalar_like(wide, 0.5);
  const Term ratio = keep(as_scalar(is_training), asked, 0);
  const Term mask = ops::less(
      ratio, uniform(node.builder(), node.has("seed") ? seed : seed_of(node), wide.dtype(), x.shape()));
  return {ops::cast(keep(mask, wide / (1 - ratio), 0), x.dtype()), mask};
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", 15, like_input(bernoulli)},
      {"Dropout", 6, dropout},
      {"Multinomial", 7, multinomial},
      {"RandomNormal", 1, of_shape(normal)},
      {"RandomNormalLike", 1, like_input(normal)},
      {"RandomUniform", 1, of_shape(between)},
      {"RandomUniformLike", 1, like_input(between)},
  };
}

}  // namespace ingot::onnx
