// Tape-based reverse-mode differentiation, for gradients that pass through calls, data types and references.
#pragma once

#include "transform/gradient/sweep.hpp"

namespace ingot::gradient {

/// Returns whether differentiating the body needs a tape. If not, a `ReverseBuilder` is enough.
bool needs_tape(const graph::Block& body, const Activity& activity);

/// Builds the body on `inputs`, and then its reverse pass from result number `result`. Returns the body's
/// results and then the gradients for `variables`, which must be among its arguments.
Terms differentiate_with_tape(graph::Builder& builder, ops::FreshSymbols& symbols, const graph::Block& body,
                              const Terms& inputs, const Activity& activity, const Values& variables,
                              std::size_t result);

}  // namespace ingot::gradient
