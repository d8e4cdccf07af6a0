#pragma once

#include <cstdint>
#include <vector>

namespace ingot {

/// How a tensor lies in memory: by default, dense and row-major.
///
/// An axis whose block is above 1 is padded with zeros to whole blocks, and split in two. The packed tensor
/// has the outer axes in `order`, and then the inner ones in the order of their axes. So `{.order = {0, 3, 1,
/// 2}, .blocks = {1, 1, 1, 16}}` packs [n, h, w, 20] as [n, 2, h, w, 16].
struct Layout {
  /// A permutation of the axes, or empty.
  std::vector<std::int64_t> order{};
  /// One for each axis, or empty. That of a symbolic dim is 1.
  std::vector<std::int64_t> blocks{};

  bool operator==(const Layout&) const = default;
};

}  // namespace ingot
