// The cost model's second choice: how much of a product to keep in the second-level cache at a time.
#pragma once

#include "backend/cpu/product.hpp"

namespace ingot::cpu {

/// In one block of Winograd's convolution.
inline constexpr std::int64_t most_patches = 64;

struct Blocking {
  /// Register tiles, which all meet one panel before the next.
  std::int64_t tiles;
  /// Panels, which all meet one piece of the depth, or one plane, before the next.
  std::int64_t panels;
  /// The most steps of such a piece.
  std::int64_t depth;
  /// Whether panels come from too far away for the processor's own prefetching.
  bool prefetches;

  friend bool operator==(const Blocking&, const Blocking&) = default;
};

std::string to_string(const Blocking& blocking);

Blocking choose_blocking(const Target& target, const graph::Node& contraction, std::int64_t width);
Blocking choose_winograd_blocking(const Target& target, const graph::Node& convolution, std::int64_t width);

/// The most panels of this width that a product of one row reads side by side.
std::int64_t count_streams(const Target& target, const Step& step, std::int64_t width);

}  // namespace ingot::cpu
