// Transposed convolution (deconvolution), built from ordinary convolutions.
#pragma once

#include "ir/ops/contraction/windows.hpp"

namespace ingot::ops {

/// Builds a transposed convolution whose result has the spatial `extents`. Each input pixel contributes to
/// the positions from which `conv` with this window would have read it. The weights have `conv`'s layout, and
/// the window's `after` is not used.
Term transposed_conv(Term x, Term weights, const Window& window, std::int64_t groups, const Shape& extents);

}  // namespace ingot::ops
