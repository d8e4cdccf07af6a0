// The adjoint of cutting an image into blocks: ONNX's Col2Im, and PyTorch's fold.
#pragma once

#include "frontend/lowerings/image/windows.hpp"

namespace ingot::lowerings {

/// Adds blocks of `size` pixels into an image of `extents`, each at one position of the sliding window.
/// `blocks` is [batch, channels × taps, positions], and the result is [batch, channels, extents...].
Term overlap_add(Term blocks, const Shape& extents, const Shape& size, const ops::Window& window);

}  // namespace ingot::lowerings
