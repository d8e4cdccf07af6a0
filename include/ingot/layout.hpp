// Packed memory layouts, which a plug-in's back end may ask for.
#pragma once

#include <cstdint>
#include <vector>

namespace ingot {

/// A tensor's layout in memory. The default is dense and row-major.
///
/// An axis whose block is above 1 is padded with zeros to whole blocks, and split in two. The packed tensor
/// has the outer axes in `order`, and then the inner ones in the order of their axes. So `{.order = {0, 3, 1,
/// 2}, .blocks = {1, 1, 1, 16}}` packs [n, h, w, 20] as [n, 2, h, w, 16].
struct Layout {
  /// A permutation of the axes, or empty.
  std::vector<std::int64_t> order{};
  /// The block size of each axis, or empty. The block size of a symbolic dim must be 1.
  std::vector<std::int64_t> blocks{};

  bool operator==(const Layout&) const = default;
};

}  // namespace ingot
