// The micro-kernel of paged attention: the attention of a register tile of rows to one segment of the cache.
#pragma once

#include "backend/cpu/paged/token_run.hpp"

namespace ingot::cpu {

struct PagedTileShape {
  int height;
  /// The keys of a tile of scores, and the most columns of a tile of sums. It divides a page.
  std::int64_t width;
  /// Whether the rows are one token's, and so see the same keys.
  bool is_one_token;
};

/// A worker's scratch memory, for runs of up to `rows` rows and tiles of up to `height`.
struct PagedScratch {
  PagedScratch(const PagedOperands& operands, std::int64_t rows, int height);

  /// A run's rows, [rows, depth]. The caller fills them, up to the end of the last tile.
  Val queries;
  // One tile's scores, partial results and scales.
  Val scores;
  Val partials;
  Val key_scales;
  Val value_scales;
};

struct SegmentTile {
  PagedTileShape shape;
  /// The run's rows that the tile holds.
  LoopRange rows;
  CacheSegment segment;
  /// The segment whose keys are prefetched.
  CacheSegment next;
};

/// Receives a row of the run, and the address of its result in `ops::PartialLayout`.
using PartialSink = FunctionRef<void(const Dim& row, Val partial)>;

/// Computes the attention of each row that sees keys of the tile's segment, and passes it to `sink`.
void attend_segment(const TokenRun& run, const SegmentTile& tile, const PagedScratch& scratch,
                    const Target& target, PartialSink sink);

}  // namespace ingot::cpu
