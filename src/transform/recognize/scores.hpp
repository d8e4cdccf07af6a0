// The operand of an attention's softmax: a product of queries and keys, and what is then done to it.
#pragma once

#include "ir/graph/builder.hpp"

namespace ingot::passes {

struct Adjustment {
  enum class Kind : std::uint8_t {
    scale,  ///< multiplies by `number`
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

/// All the axes but the last two.
inline Shape batch_of(graph::Term x) { return part(x.shape(), 0, x.rank() - 2); }
/// Whether `x` is a reshape that leaves the last two axes alone.
bool regroups_batch(graph::Term x);
/// `x` before any such reshapes and any casts that change nothing but rounding, of which it is the one user.
graph::Term before_idle_steps(graph::Term x);

/// `operand * factor`.
struct Scaled {
  graph::Term operand;
  double factor;
};
/// Whether a factor is positive and near enough to 1 that moving it brings no ordinary score out of range.
bool is_moderate(double factor);
/// Matches a product with, or a quotient by, a moderate number.
std::optional<Scaled> as_scaled(graph::Term x);

/// Whether a bias is proved to leave ordinary scores ordinary, as a learned table of positions does.
bool is_mild_bias(graph::Term bias);

/// Nothing unless `x` is such scores, and nothing else uses any stage of them. A mask that is proved to be
/// causal becomes `is_causal`.
std::optional<Scores> parse_scores(graph::Term x);

}  // namespace ingot::passes
