// `ingot chat` and `ingot generate` need tokenizers, which only the Python package has. So the command parses
// their flags and reports their errors, and a function that the package supplies does the work.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "ingot/tools/command.hpp"

namespace ingot::inline v1 {

/// The arguments that were given, by their names in Python: `--max-tokens 5` is {"max_tokens", 5}.
using Keywords =
    std::map<std::string,
             std::variant<bool, std::int64_t, std::uint64_t, double, std::string, std::vector<std::string>>>;

/// Runs the subcommand of this name, or throws.
using LanguageCommands = std::function<void(const std::string& name, const Keywords& keywords)>;

/// The command's `main`, with those subcommands. Without `language` they say how to start the package's.
int run_command(int argument_count, const char* const* arguments, const Readers& readers,
                const LanguageCommands& language);

}  // namespace ingot::inline v1
