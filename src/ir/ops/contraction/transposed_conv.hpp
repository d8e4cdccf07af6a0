#pragma once

#include "ir/ops/contraction/windows.hpp"

namespace ingot::ops {

/// Spreads each pixel over the places that the window would have read it from, in an image of these spatial
/// `extents`. The weights are laid out as `conv`'s are, and the window's `after` is not used.
Term transposed_conv(Term x, Term weights, const Window& window, std::int64_t groups, const Shape& extents);

}  // namespace ingot::ops
