#pragma once

#include "backend/gpu/tile_sums.hpp"
#include "backend/loops/product.hpp"

namespace ingot::gpu {

/// The sizes with which a team computes a tile of a contraction.
struct TilePlan {
  static constexpr std::int64_t threads = 256;

  Cores cores;
  Tiling tiling;
  /// Of a piece of the depth.
  std::int64_t steps;
  /// How many pieces shared memory holds: the one being multiplied, and those on their way.
  std::int64_t stages;

  Block left() const { return {cores.operands, tiling.rows, steps}; }
  Block right() const { return {cores.operands, steps, tiling.columns}; }
  std::int64_t stage_bytes() const { return left().bytes() + right().bytes(); }
  /// At the end they take the place of the pieces.
  Block sums() const { return {cores.sums, tiling.parts * tiling.rows, tiling.columns}; }
  std::int64_t shared_bytes() const { return std::max(stages * stage_bytes(), sums().bytes()); }
};

TilePlan plan_tiles(const Target& target, const loops::Product& product);

}  // namespace ingot::gpu
