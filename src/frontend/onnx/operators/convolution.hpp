#pragma once

#include "frontend/onnx/node.hpp"

namespace ingot::onnx {

/// The convolution that a node's attributes describe. Channels come first, and there may be no bias.
Term convolve(Node& node, Term input, Term kernel, Term bias);

}  // namespace ingot::onnx
