// The cost model's first choice: by what algorithm, and in what register tile, to compute a contraction.
#pragma once

#include "backend/cpu/product.hpp"

namespace ingot::cpu {

struct Algorithm {
  /// The outputs of one patch of Winograd's convolution. Empty for the direct sum.
  Integers tile;
  /// The columns of a register tile, which is how the second operand is packed.
  std::int64_t width;
  /// Whether the module holds the weights of its planes, or each run transforms them again.
  bool stores_planes = false;
};

std::string to_string(const Algorithm& algorithm);

/// Whether Winograd's algorithm applies to a contraction.
bool has_winograd_tiles(const graph::Node& contraction);

/// The fastest of the direct algorithms, and of Winograd's too if `allows_winograd`.
Algorithm choose_algorithm(const Target& target, const graph::Node& contraction, bool allows_winograd);

/// Whether the direct sum over integers of this size would be faster than any algorithm for this float
/// product.
bool is_faster_in_integers(const Target& target, const graph::Node& contraction,
                           std::int64_t activation_bytes);

/// The width for a product that is part of a larger kernel.
std::int64_t choose_panel_width(const Target& target, DType dtype, const Dim& rows, const Dim& columns);

}  // namespace ingot::cpu
