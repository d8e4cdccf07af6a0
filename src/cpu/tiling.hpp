// The arithmetic of a contraction's register tile and cache blocks.
#pragma once

#include "cpu/target.hpp"
#include "ops/families.hpp"

namespace ingot::cpu {

/// A contraction as a batch of matrix products. The result's axes are [batch..., rows..., columns], and the
/// second operand does not vary along the rows.
struct Product {
  explicit Product(const graph::Node& contraction);

  Shape batch;
  Shape rows;
  std::int64_t groups;
  Dim columns;  ///< of one group
  Shape depth;
  DType dtype;
};

/// The most rows of a tile that is `vectors` wide.
int tallest_tile(const Target& target, int vectors);

/// How many columns a tile should have, which is how the second operand is packed.
std::int64_t choose_panel_width(const Target& target, const Product& product);

struct Blocking {
  /// Steps of depth that all tiles of a block take before any goes on, so that they share the panel's piece
  /// in the second-level cache. Pieces that fit the first level measure slower: the loop gets too short.
  std::int64_t depth;
  /// Tiles that meet one panel before the next. Their rows stay in the second-level cache.
  std::int64_t tiles;
  /// Whether panels come from too far away for the processor's own prefetching.
  bool prefetches;
};

Blocking choose_blocking(const Target& target, const Product& product, std::int64_t panel_width,
                         std::int64_t row_bytes);

}  // namespace ingot::cpu
