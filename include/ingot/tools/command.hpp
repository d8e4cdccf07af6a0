// The `ingot` command, as a function.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "ingot/program.hpp"

namespace ingot::inline v1 {

/// Functions that read further formats of models, by extension in lower case, such as ".pt2".
using Readers = std::map<std::string, std::function<Program(const std::filesystem::path&)>>;

/// The arguments that were given, by their names in Python: `--max-tokens 5` is {"max_tokens", 5}.
using Keywords =
    std::map<std::string,
             std::variant<bool, std::int64_t, std::uint64_t, double, std::string, std::vector<std::string>>>;

/// Runs `chat` or `generate`, or throws. Those need tokenizers, which only the Python package has, so the
/// command only parses their flags and reports their errors.
using LanguageCommands = std::function<void(const std::string& name, const Keywords& keywords)>;

/// The command's `main`. Returns 0, or 1 for a failure, or 2 for wrong usage. Without `language`, `chat` and
/// `generate` say how to start the package's command.
int run_command(int argument_count, const char* const* arguments, const Readers& readers = {},
                const LanguageCommands& language = {});

}  // namespace ingot::inline v1
