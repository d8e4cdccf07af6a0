// The cost model's second choice for a contraction: cache blocking, as in Goto's GEMM and BLIS. The block
// sizes keep the operands that are reused in the L2 cache.
#pragma once

#include "backend/cpu/product.hpp"

namespace ingot::cpu {

/// The maximum number of patches in one block of a Winograd convolution.
inline constexpr std::int64_t most_patches = 64;

struct Blocking {
  /// The register tiles per block (MC / MR in BLIS). All are multiplied by one panel before the next panel.
  std::int64_t tiles;
  /// The panels per block (NC / NR). All are used for one depth slice, or Winograd plane, before the next.
  std::int64_t panels;
  /// The maximum number of steps in a depth slice (KC).
  std::int64_t depth;
  /// Whether to emit software prefetches, because the hardware's own would bring the panels too late.
  bool prefetches;

  std::string name() const;
  friend bool operator==(const Blocking&, const Blocking&) = default;
};

/// `served` is the range of row counts for which the kernel will run.
Blocking choose_blocking(const Target& target, const graph::Node& contraction, std::int64_t width,
                         Range served);
Blocking choose_winograd_blocking(const Target& target, const graph::Node& convolution, std::int64_t width);

/// Returns how many panels of this width a single-row product (GEMV) may read at the same time.
std::int64_t count_streams(const Target& target, const TileStep& step, std::int64_t width);

}  // namespace ingot::cpu
