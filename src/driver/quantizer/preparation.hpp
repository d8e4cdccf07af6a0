// The first step of quantization: simplifies the float model.
#pragma once

#include "driver/options.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::quantization {

/// Returns the float function that is calibrated and quantized: batch norm is folded, transposes are
/// cancelled and products of one input are merged. It keeps its symbolic dims, so that data of any shape
/// calibrates it.
graph::Function prepare(const graph::Function& source, const driver::Options& options);

}  // namespace ingot::quantization
