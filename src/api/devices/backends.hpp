// Makes the `Backend` of a CPU or a GPU, and loads that of a plug-in.
#pragma once

#include "driver/pipeline.hpp"
#include "ingot/backend.hpp"

namespace ingot::api {

/// Returns the target of that name at its default precision, or the first of a list. Returns null for a
/// plug-in or the interpreter.
std::shared_ptr<const driver::Target> native_target(std::string_view name);

/// Returns whether a device may compute on quantized integers. A plug-in decides that for each node.
bool computes_on_integers(const Device& device);

/// Compiles a program for one of Ingot's own targets, through the compile cache if `settings` allow.
runtime::Image compile_native(const graph::Program& program, const driver::Options& settings,
                              const driver::Pipeline& pipeline);

/// Returns the back end of such a target. A CPU's estimates assume `settings.summary_threads` threads.
std::unique_ptr<Backend> native_backend(driver::Options settings);

/// Throws if there is no such plug-in.
std::unique_ptr<Backend> plugin_backend(std::string_view target);

}  // namespace ingot::api
