#pragma once

#include "cli/commands.hpp"

namespace ingot::cli {

/// Reads the files of `-i`. An array that has no name goes to the first input that nothing names.
NamedArrays read_inputs(const Request& request, const std::vector<Port>& ports);

/// The given inputs and seeded ones for the rest, in order: floats in [-1, 1), and anything else 0 or 1,
/// which is valid as an index and as a mask. A symbolic dim is 1 unless a given input or `sizes` says
/// otherwise.
std::vector<Array> make_up_inputs(const std::vector<Port>& ports, NamedArrays given, const Options& sizes);

}  // namespace ingot::cli
