#pragma once

namespace ingot::inline v1 {

/// The `main` of the `ingot` command. It returns 0, 1 for a failure or 2 for wrong usage.
int run_command(int argument_count, const char* const* arguments);

}  // namespace ingot::inline v1
