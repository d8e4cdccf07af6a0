// The cost model's first choice for a contraction: the algorithm (direct or Winograd), and the width of the
// register tile. blocking.hpp makes the second choice.
#pragma once

#include "backend/cpu/product.hpp"
#include "support/tensor.hpp"

namespace ingot::cpu {

struct Algorithm {
  /// The output extents of one Winograd patch: {4, 4} for F(4×4, 3×3). Empty for the direct algorithm.
  Integers tile;
  /// The columns of a register tile, and so of a panel of the packed second operand (NR in BLIS).
  std::int64_t width;
  /// Whether the module stores Winograd's transformed weights. Otherwise every run transforms them.
  bool stores_planes = false;

  std::string name() const;
};

/// Returns the constant weights of a float contraction, in the dtype of its sums.
Tensor widened_weights(const graph::Node& contraction);

/// Returns the guard's `channel_sensitivities` if Winograd's algorithm applies to a contraction and suits its
/// weights, and otherwise nothing. This reads every weight.
std::optional<Tensor> winograd_sensitivities(const graph::Node& contraction);
/// Whether `winograd_sensitivities` has a value.
bool has_winograd_tiles(const graph::Node& contraction);

/// Returns the fastest direct algorithm, or a Winograd one if that is faster and `allows_winograd`. Pass
/// true only for a contraction that `has_winograd_tiles`.
Algorithm choose_algorithm(const Target& target, const graph::Node& contraction, bool allows_winograd);

/// Whether the direct algorithm on quantized activations of `activation_bytes` would beat every float
/// algorithm for this contraction.
bool is_faster_in_integers(const Target& target, const graph::Node& contraction,
                           std::int64_t activation_bytes);

/// Returns the panel width for a product inside a larger kernel, such as attention.
std::int64_t choose_panel_width(const Target& target, DType dtype, const Dim& rows, const Dim& columns);

}  // namespace ingot::cpu
