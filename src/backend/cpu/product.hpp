// Contractions as the CPU's schedules and its cost model see them.
#pragma once

#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/product.hpp"
#include "ir/kernel/summation.hpp"

namespace ingot::cpu {

using loops::typical;

/// A contraction's sizes, and the steps in which a register tile takes its depth.
struct Product : loops::Product {
  Product(const graph::Node& contraction, const Target& target);

  Dim steps() const { return ceil_divide(product(depth), step.depth); }
  /// Whether the sums may be long enough to need blocked summation.
  bool is_deep() const { return is_float(dtype) && kernel::product_blocks.apply_to(product(depth)); }
  int tallest_tile(const Target& target, std::int64_t width) const {
    return cpu::tallest_tile(target, width / target.lanes(dtype), step);
  }

  TileStep step;
  /// Whether the second operand is a filter in a block format, whose panels are always widened.
  bool is_decoded;
  /// The bytes that one step reads from each column of the second operand.
  std::int64_t step_bytes;
  /// The number of rows from which a copy of a panel of narrow floats in f32 pays.
  std::int64_t fewest_rows_to_widen;
  /// Whether each slice of a panel is widened to f32 once, into scratch memory, for all the tiles that read
  /// it. Otherwise every tile widens narrow floats in registers.
  bool widens_panels;
};

/// Whether a contraction's steps must be dots, because it widens both operands. One that widens only one is
/// an f32 product, which converts that operand as it loads it.
bool needs_dots(const graph::Node& contraction);

/// Whether a contraction's steps are multiply-adds, of floats or integers of at least 32 bits.
bool has_plain_steps(const graph::Node& contraction);

/// Returns the target's dot for these dtypes that computes this product in the fewest instructions.
std::optional<Dot> best_dot(const Target& target, const loops::Product& sizes, DType left, DType right);

/// The maximum width of a register tile, in vectors.
inline constexpr std::int64_t widest_tile = 4;

/// Whether a contraction's second operand is a quantized `decode_blocks` whose filter is the whole depth.
bool has_filter_in_blocks(const graph::Node& contraction);

/// Whether a node is a contraction in the form that `pack_contractions` produces. Hand-written IR may differ.
bool is_packed(const graph::Node& node, const Target& target);

/// Returns the panel width of the packed operand of an `unpack`.
std::int64_t panel_width(const graph::Node& unpacking);

}  // namespace ingot::cpu
