#pragma once

#include "ingot/model.hpp"
#include "ir/graph/ir.hpp"
#include "runtime/module/image.hpp"

namespace ingot::api {

/// Cuts a program for the devices of `options`, compiles each part and places it. It gives the front of the
/// file.
runtime::Image provision(const graph::Program& program, const Options& options);

}  // namespace ingot::api
