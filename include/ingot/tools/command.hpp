// The `ingot` command, as a function.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "ingot/program.hpp"

namespace ingot::inline v1 {

/// Functions that read further formats of models, by extension in lower case, such as ".pt2".
using Readers = std::map<std::string, std::function<Program(const std::filesystem::path&)>>;

/// The command's `main`. Returns 0, or 1 for a failure, or 2 for wrong usage.
int run_command(int argument_count, const char* const* arguments, const Readers& readers = {});

}  // namespace ingot::inline v1
