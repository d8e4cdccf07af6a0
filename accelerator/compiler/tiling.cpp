// Exhaustive search for tile sizes, with an analytical cost model. It tries every tile that splits each axis
// evenly, with the deepest chunk that then fits. An axis of 10, for example, has the sizes 1, 2, 3, 4, 5 and
// 10.
#include "compiler/tiling.hpp"

#include <algorithm>
#include <limits>

namespace npu {
namespace {

/// Returns, for each number of parts, the smallest size that covers the extent. The sizes ascend, up to
/// `limit`.
std::vector<Word> even_sizes(Word extent, Word limit) {
  std::vector<Word> sizes;
  for (Word size = 1; size <= std::min(extent, limit); ++size) {
    if (ceil_divide(extent, ceil_divide(extent, size)) == size) sizes.push_back(size);
  }
  return sizes;
}

bool fits_accumulators(const Layer& layer, const Tile& tile) {
  return tile.planes * ((layer.registers() * tile.pixels()) + layer.rows) <= accumulator_entries / 2;
}

/// Returns the largest chunk that fits, or nullopt if the tile's input is too large even for one tap of one
/// plane.
std::optional<Chunk> deepest_chunk(const Convolution& convolution, const Tile& tile) {
  const auto& [input, down, across, weights] = convolution;
  const Word planes = input.tensor.image.planes();
  for (Chunk chunk : {Chunk{1, down.taps, across.taps}, Chunk{1, 1, across.taps}, Chunk{}}) {
    const Word patch = down.reach(tile.rows, chunk.tap_rows) * across.reach(tile.columns, chunk.tap_columns);
    const Word most = std::min(input_entries / 2 / patch, weight_entries / 2 / (tile.planes * chunk.taps()));
    if (most == 0) continue;
    chunk.planes = ceil_divide(planes, ceil_divide(planes, most));
    return chunk;
  }
  return std::nullopt;
}

Word copy_cycles(Word bursts, Word columns, Format format) {
  return latency_cycles + (bursts * burst_cycles(columns * lines_of(format)));
}

struct Estimate {
  Word computing = 0;
  Word copying = 0;
  /// The cycles of the first loads and the last store, which overlap with nothing.
  Word exposed = 0;

  Word cycles() const { return std::max(computing + exposed, copying); }
  /// The score to minimize. Copies never overlap perfectly, so of two tilings that are nearly as fast, the
  /// one that copies less wins.
  Word rank() const { return cycles() + (copying / 4); }
};

Estimate estimate(const Layer& layer, const Tiling& tiling) {
  const auto& [tile, chunk, keeps_weights] = tiling;
  const Image& result = layer.result.image;
  const Word places = ceil_divide(result.height, tile.rows) * ceil_divide(result.width, tile.columns);
  const Word slabs = ceil_divide(result.planes(), tile.planes);
  const Word tiles = places * slabs;

  const auto copy_tile = [&](Format format) {
    return copy_cycles(tile.planes * tile.rows, tile.columns, format);
  };
  Word copies = copy_tile(result.format);
  for (const PaddedTensor& operand : layer.operands) copies += copy_tile(operand.tensor.image.format);
  if (layer.rows > 0) copies += copy_cycles(layer.rows, tile.planes, Format::bits32);
  const Word step = (result.entries() * vector_cycles_per_entry) + (tiles * pipeline_cycles);
  Estimate total{.computing = std::ssize(layer.steps) * step, .copying = tiles * copies, .exposed = copies};
  if (!layer.convolution) return total;

  const auto& [input, down, across, weights] = *layer.convolution;
  const Image& image = input.tensor.image;
  const Word chunks = ceil_divide(image.planes(), chunk.planes) * (layer.convolution->taps() / chunk.taps());
  const Word patch =
      copy_cycles(chunk.planes * std::min(down.reach(tile.rows, chunk.tap_rows), image.height),
                  std::min(across.reach(tile.columns, chunk.tap_columns), image.width), image.format);
  const Word squares = copy_cycles(tile.planes * chunk.planes, chunk.taps(), Format::square);
  const bool may_stay = chunks <= 2;
  total.computing +=
      (result.entries() * image.planes() * layer.convolution->taps()) + (tiles * chunks * pipeline_cycles);
  total.copying += chunks * patch * (may_stay && !keeps_weights ? places : tiles);
  total.copying += chunks * squares * (may_stay && keeps_weights ? slabs : tiles);
  total.exposed += patch + squares;
  return total;
}

}  // namespace

Tiling choose_tiling(const Layer& layer) {
  const Image& result = layer.result.image;
  const auto sizes = [](Word extent) { return even_sizes(extent, accumulator_entries / 2); };
  const std::vector<Word> heights = sizes(result.height);
  const std::vector<Word> widths = sizes(result.width);

  Tiling best;  // one entry and one tap at a time, which always fits
  Word least = std::numeric_limits<Word>::max();
  const auto consider = [&](const Tile& tile) {
    const std::optional<Chunk> chunk = layer.convolution ? deepest_chunk(*layer.convolution, tile) : Chunk{};
    if (!chunk) return;
    for (const bool keeps_weights : {false, true}) {
      const Tiling tiling{tile, *chunk, keeps_weights};
      const Word rank = estimate(layer, tiling).rank();
      if (rank < least) best = tiling;
      least = std::min(least, rank);
    }
  };
  for (const Word planes : sizes(result.planes())) {
    for (const Word rows : heights) {
      for (const Word columns : widths) {
        if (!fits_accumulators(layer, {planes, rows, columns})) break;
        consider({planes, rows, columns});
      }
    }
  }
  return best;
}

Word estimate_cycles(const Layer& layer, const Tiling& tiling) { return estimate(layer, tiling).cycles(); }

}  // namespace npu
