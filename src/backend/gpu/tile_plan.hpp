// Chooses the tile sizes and the pipeline depth of a matmul or convolution.
#pragma once

#include "backend/gpu/tile_sums.hpp"
#include "backend/loops/product.hpp"

namespace ingot::gpu {

/// The parameters with which a thread block computes one tile of a contraction.
struct TilePlan {
  static constexpr std::int64_t threads = 256;

  Cores cores;
  Tiling tiling;
  /// The length of a slice of the reduction axis (the tile's K).
  std::int64_t steps;
  /// The number of pipeline stages. Shared memory holds the slice being multiplied and those being fetched.
  std::int64_t stages;

  TileShape left() const { return {cores.operands, tiling.rows, steps}; }
  TileShape right() const { return {cores.operands, steps, tiling.columns}; }
  std::int64_t stage_bytes() const { return left().bytes() + right().bytes(); }
  /// Returns the shape of the finished sums, which reuse the shared memory of the operands.
  TileShape sums() const { return {cores.sums, tiling.parts * tiling.rows, tiling.columns}; }
  std::int64_t shared_bytes() const { return std::max(stages * stage_bytes(), sums().bytes()); }
  std::string name() const {
    return fmt::format("{}x{}, {} parts, {} steps", tiling.rows, tiling.columns, tiling.parts, steps);
  }
};

/// Returns the plan with the fewest estimated cycles, unless the target's chooser picks another.
TilePlan plan_tiles(const Target& target, const graph::Node& contraction);

}  // namespace ingot::gpu
