// Reverse-mode differentiation through calls, data types and references.
#pragma once

#include "transform/gradient/sweep.hpp"

namespace ingot::gradient {

/// Whether the reverse of a function's body needs a tape, or a `Sweeper` will do.
bool needs_tape(const graph::Block& body, const Activity& activity);

/// Builds the body on `inputs`, and then its reverse from the result numbered `result`. Gives the body's
/// results and then the gradients for `variables`, which are among its arguments.
Terms differentiate_with_tape(graph::Builder& builder, ops::FreshSymbols& symbols, const graph::Block& body,
                              const Terms& inputs, const Activity& activity, const Values& variables,
                              std::size_t result);

}  // namespace ingot::gradient
