// Parses the operand of an attention's softmax into the product of queries and keys, and the scales, soft
// cap, biases and masks that follow it. For example, `select(keep, matmul(q, kᵀ) / 8, -inf) + bias` has three
// adjustments: a scale, a mask and a bias.
#pragma once

#include "ir/graph/builder.hpp"

namespace ingot::passes {

/// One elementwise step between the product and the softmax.
struct Adjustment {
  enum class Kind : std::uint8_t {
    scale,  ///< multiplies by `number`
    cap,    ///< applies `tanh`; only scales may precede it
    add,    ///< adds `operand`
    keep,   ///< puts `number` where `operand` is false
  };

  Kind kind;
  graph::Term operand;
  double number = 0;
  /// The batch axes of the scores at this point. Exporters merge and split them on the way.
  Shape batch;
};

struct Scores {
  graph::Term product;
  std::vector<Adjustment> adjustments;  ///< in the order in which they apply
  bool is_causal = false;
};

/// Returns the dims of all axes but the last two.
inline Shape batch_of(graph::Term x) { return part(x.shape(), 0, x.rank() - 2); }
/// Whether `x` is a reshape that leaves the last two axes alone.
bool regroups_batch(graph::Term x);
/// Whether `x` is a cast that changes only rounding, such as one between f16 and f32.
bool is_rounding_cast(graph::Term x);
/// Skips back from `x` over such reshapes, and over such casts, while each has one use.
graph::Term skip_reshapes_and_casts(graph::Term x);

/// The two parts of `operand * factor`.
struct Scaled {
  graph::Term operand;
  double factor;
};
/// Whether a factor is positive, and so near to 1 that no ordinary score overflows if it is applied
/// elsewhere.
bool is_moderate(double factor);
/// Matches a product with, or a quotient by, a moderate number.
std::optional<Scaled> as_scaled(graph::Term x);

/// Whether a bias is provably too small to act as a mask. A learned table of positions is an example.
bool is_mild_bias(graph::Term bias);

/// Returns nullopt unless `x` is an adjusted product, and each step has only one use. A mask that is provably
/// causal is removed, and sets `is_causal`.
std::optional<Scores> parse_scores(graph::Term x);

/// Builds an `attention` in place of the matrix product `y` of softmax weights and values, or returns a null
/// term. It is defined in attention_recognition.cpp.
graph::Term recognize_attention(graph::Term y);

/// Rebuilds the `attention` `y` so that the parts of its masks that depend only on the distance between query
/// and key are computed once for each distance, or returns a null term. It is defined in
/// relative_positions.cpp.
graph::Term index_masks_by_distance(graph::Term y);

}  // namespace ingot::passes
