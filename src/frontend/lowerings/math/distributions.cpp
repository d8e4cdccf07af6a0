#include "frontend/lowerings/math/distributions.hpp"

#include <cmath>
#include <numbers>

#include "frontend/lowerings/math/reductions.hpp"
#include "ir/ops/random.hpp"

namespace ingot::lowerings {
namespace {

/// Draws numbers strictly between 0 and 1, in f64 for f64 and otherwise in f32.
Term unit_uniform(Term key, DType dtype, const Shape& shape) {
  const DType real = dtype == DType::f64 ? dtype : DType::f32;
  const int bits = traits(real).fraction_bits;
  const Term hash = ops::fold_in(key, ops::iota(key.builder(), product(shape)));
  const Term steps = ops::cast(ops::shift_right(hash, ops::scalar_like(hash, 64 - bits)),
                               integer_dtype(size_of(real), true));
  return ops::reshape((ops::cast(steps, real) + 0.5) * std::ldexp(1.0, -bits), shape);
}

}  // namespace

Term random_key(graph::Builder& builder, std::optional<std::int64_t> seed) {
  const Term key = builder.add(ops::RandomKey(seed.has_value()));
  if (!seed) return key;
  // Nodes without seeds are numbered from 0, so the -1 keeps the two kinds of stream apart.
  return ops::fold_in(ops::fold_in(key, -1),
                      ops::constant(builder, Tensor::of_integers(DType::u64, {}, {*seed})));
}

Term random_uniform(Term key, DType dtype, const Shape& shape, double low, double high) {
  const Term x = ops::cast(unit_uniform(key, dtype, shape) * (high - low) + low, dtype);
  return low < high ? keep(is_below(x, high), x, low) : x;
}

// This is the Box-Muller transform.
Term random_normal(Term key, DType dtype, const Shape& shape, double mean, double deviation) {
  const Term radius = ops::sqrt(ops::log(unit_uniform(ops::fold_in(key, 0), dtype, shape)) * -2);
  const Term angle = unit_uniform(ops::fold_in(key, 1), dtype, shape) * (2 * std::numbers::pi);
  return ops::cast(radius * ops::cos(angle) * deviation + mean, dtype);
}

Term bernoulli(Term key, Term probabilities) {
  const Term wide = ops::widened(probabilities);
  return ops::less(unit_uniform(key, wide.dtype(), wide.shape()), wide);
}

// This is the Gumbel-max trick: with that noise added, each class is the greatest as often as it is likely.
Term categorical(Term key, Term logits, const Dim& samples) {
  const Term x = ops::widened(of_rank(logits, 2));
  const Term noise = unit_uniform(key, x.dtype(), {x.dim(0), samples, x.dim(1)});
  // Large logits would round the noise away.
  const Term centred = x - ops::reduce(ops::maximizing, x, {1});
  const Term scores = ops::reshape(centred, {x.dim(0), 1, x.dim(1)}) - ops::log(ops::negate(ops::log(noise)));
  return merge_from(first_greatest(scores, 2), 1);
}

Dropout dropout(Term key, Term x, Term ratio) {
  const Term wide = ops::widened(x);
  ratio = ops::cast(ratio, wide.dtype());
  const Term mask = ops::less(ratio, unit_uniform(key, wide.dtype(), x.shape()));
  // An infinite scale would make the gradient NaN.
  const Term scale = 1 / keep(is_below(ratio, 1), 1 - ratio, 1);
  return {ops::cast(keep(mask, wide * scale, 0), x.dtype()), mask};
}

}  // namespace ingot::lowerings
