// Makes the `Backend` of a CPU or a GPU, and loads that of a plug-in.
#pragma once

#include "driver/pipeline.hpp"
#include "ingot/backend.hpp"

namespace ingot::api {

/// Compiles a program for one of Ingot's own targets, through the compile cache if `settings` allow.
runtime::Image compile_native(const graph::Program& program, const driver::Options& settings,
                              const driver::Pipeline& pipeline);

/// Returns the back end of such a target. A CPU's estimates assume `settings.summary_threads` threads.
std::unique_ptr<Backend> native_backend(driver::Options settings);

/// Throws if there is no such plug-in.
std::unique_ptr<Backend> plugin_backend(std::string_view target);

}  // namespace ingot::api
