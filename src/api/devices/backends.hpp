// Ingot's own back ends, and how to find any other.
#pragma once

#include "driver/options.hpp"
#include "ingot/backend.hpp"

namespace ingot::api {

/// Whether a target is a CPU's or a GPU's. Any other is a plug-in's.
bool is_native_target(std::string_view target);

/// For the target of `settings`, which is one of those. It compiles through the compile cache if it
/// `uses_cache`, and its estimates are for a CPU that has `settings.summary_threads`.
std::unique_ptr<Backend> native_backend(driver::Options settings, bool uses_cache);

/// Throws if there is no such plug-in.
std::unique_ptr<Backend> plugin_backend(std::string_view target);

}  // namespace ingot::api
