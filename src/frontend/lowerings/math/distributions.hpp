// Random distributions. Each is a pure function of a key (ir/ops/random.hpp), and no
// key may serve two of them.
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings {

/// Returns the key for one random node, which may have a seed of its own.
Term random_key(graph::Builder& builder, std::optional<std::int64_t> seed);

/// Draws from [low, high). Even after rounding to a narrow dtype, no number is `high`.
Term random_uniform(Term key, DType dtype, const Shape& shape, double low, double high);
Term random_normal(Term key, DType dtype, const Shape& shape, double mean, double deviation);
/// Draws booleans, each of which is true with its probability.
Term bernoulli(Term key, Term probabilities);
/// Draws classes with replacement. Logits of shape [batch, classes] give i64[batch, samples].
Term categorical(Term key, Term logits, const Dim& samples);

struct Dropout {
  Term result;
  Term mask;  ///< true where an element is kept
};
/// `ratio` is a scalar: the probability that an element becomes 0.
Dropout dropout(Term key, Term x, Term ratio);

}  // namespace ingot::lowerings
