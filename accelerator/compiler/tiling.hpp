// Cuts a layer into tiles that fit half of each scratchpad, so that the other half can be copied meanwhile.
#pragma once

#include "compiler/layer.hpp"

namespace npu {

/// A piece of a result.
struct Tile {
  Word planes = 1, rows = 1, columns = 1;

  Word pixels() const { return rows * columns; }
};

/// A piece of a convolution's depth. Its taps are adjacent in the weights: it has one row, or whole rows.
struct Chunk {
  Word planes = 1, tap_rows = 1, tap_columns = 1;

  Word taps() const { return tap_rows * tap_columns; }
};

struct Tiling {
  Tile tile;
  Chunk chunk;
  /// Whether the outer loop is over the result's planes, so that weights stay, or over its pixels, so that
  /// inputs do. Either stays only if it is one or two chunks.
  bool keeps_weights = false;
};

/// The one that is estimated to be quickest.
Tiling choose_tiling(const Layer& layer);

/// With copies overlapped.
Word estimate_cycles(const Layer& layer, const Tiling& tiling);

}  // namespace npu
