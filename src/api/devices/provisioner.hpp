// Compiles a model for several devices, by driving the partitioner and each device's back end.
#pragma once

#include "ingot/model.hpp"
#include "ir/graph/ir.hpp"
#include "runtime/module/image.hpp"

namespace ingot::api {

/// Partitions a program over the devices of `options`, and compiles and places each part. Returns the front
/// of the file: the image with the model's signature and summary (runtime/module/plan.hpp).
runtime::Image provision(const graph::Program& program, const Options& options);

}  // namespace ingot::api
