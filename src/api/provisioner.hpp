#pragma once

#include "graph/ir.hpp"
#include "ingot/model.hpp"
#include "runtime/image.hpp"

namespace ingot::api {

/// Cuts a program for the devices of `options`, compiles each part and places it. It gives the front of the
/// file.
runtime::Image provision(const graph::Program& program, const Options& options);

}  // namespace ingot::api
