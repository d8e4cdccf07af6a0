// A dispatcher wraps a model whose generated code cannot serve every caller directly. It has two jobs:
//
//   - It sends a call that gives one symbol different values to the model's general version (see
//     `graph::general_name`), which is loaded on first use.
//   - It gives each output whose rank varies its true rank, and hides the outputs that hold those ranks.
#pragma once

#include "runtime/executable.hpp"

namespace ingot::runtime {

/// Returns `code` behind a dispatcher, or `code` itself if it needs none. It must be a `Module` if its image
/// has a general version.
std::shared_ptr<const Executable> with_dispatcher(std::shared_ptr<const Executable> code);

}  // namespace ingot::runtime
