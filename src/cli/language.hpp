// The grammar of `ingot chat` and `ingot generate`. python/ingot/_language/commands.py does their work.
#pragma once

#include <CLI/CLI.hpp>

#include "ingot/tools/command.hpp"

namespace ingot::cli {

/// Adds both subcommands. They store their arguments in `keywords`, and then call `run`, which may be empty.
void define_language_commands(CLI::App& app, Keywords& keywords, const LanguageCommands& run);

}  // namespace ingot::cli
