// The flags that come from the table of options (ingot/option_table.hpp).
#pragma once

#include <CLI/CLI.hpp>

#include "ingot/options.hpp"

namespace ingot::cli {

/// Adds the flags of the table's options to a subcommand. They store their values in `options`. The options
/// of the kind `running` are added only if the subcommand runs a model.
void add_option_flags(CLI::App& command, Options& options, bool runs_model);

/// Returns the flags of a parsed subcommand that have set an option which applies only to a source model.
std::vector<std::string> source_flags_in(const CLI::App& command, const Options& options);

}  // namespace ingot::cli
