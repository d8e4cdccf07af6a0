// Turns a user's options into the driver's. This is the one place that knows the target `interpreter`.
#pragma once

#include "driver/options.hpp"

namespace ingot::api {

/// Checks the options of a compile to code, and adds what the environment and the tuning records say. Throws
/// if they name devices or the interpreter.
driver::Options resolve(const Options& options);

/// Returns the file of tuning records that the options and the environment select. It may not exist.
std::optional<std::filesystem::path> tuning_file(const Options& options);

/// Returns the options with the defaults for all that concern partitioning.
Options without_devices(Options options);

bool is_interpreter(std::string_view target);

/// If the target is the interpreter, returns the options for this machine's CPU, and otherwise the same
/// options. The interpreter runs no passes, but accepts a CPU's options, so that switching to it is a change
/// of the target alone.
Options with_cpu_for_interpreter(Options options);

}  // namespace ingot::api
