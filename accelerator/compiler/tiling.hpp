// Cuts a layer into tiles that fit half of each scratchpad, so that the other half can be copied meanwhile.
#pragma once

#include "compiler/layer.hpp"

namespace npu {

/// The size of a tile of a layer's result.
struct Tile {
  Word planes = 1, rows = 1, columns = 1;

  Word pixels() const { return rows * columns; }
};

/// The size of a part of a convolution's depth (its reduction axes). Its taps are adjacent in the weights: it
/// is within one row of taps, or has whole rows.
struct Chunk {
  Word planes = 1, tap_rows = 1, tap_columns = 1;

  Word taps() const { return tap_rows * tap_columns; }
};

struct Tiling {
  Tile tile;
  Chunk chunk;
  /// If true, the outer loop is over the result's planes, and the weights stay loaded (weight-stationary).
  /// Otherwise it is over the pixels, and the inputs stay. Either stays only if it is one or two chunks.
  bool keeps_weights = false;
};

/// Returns the tiling that is estimated to be fastest.
Tiling choose_tiling(const Layer& layer);

/// Estimates a layer's cycles, assuming that copies overlap with computation.
Word estimate_cycles(const Layer& layer, const Tiling& tiling);

}  // namespace npu
