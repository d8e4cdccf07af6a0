// Compiles and runs the temporary models with which the quantizer calibrates and measures errors.
#pragma once

#include "driver/options.hpp"
#include "driver/running.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::quantization {

/// The inputs of one run, in order.
using Sample = std::vector<Tensor>;

/// Compiles a copy of a function for this machine, whatever the options' target, and loads it.
runtime::Module load_here(const graph::Function& function, const driver::Options& options);

/// Makes these values the function's outputs. Only the next values of its variables follow them.
void set_outputs(graph::Function& function, const std::vector<graph::Value*>& values);

}  // namespace ingot::quantization
