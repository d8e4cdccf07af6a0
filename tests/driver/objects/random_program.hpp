#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::testing {

/// Returns a well-typed, terminating program of closures, recursion, data types, references, branches and
/// loops. It takes an i64 scalar and an i64 vector, and returns scalars that depend on all that it did, and
/// on the order of its effects.
graph::Program random_program(std::uint64_t seed);

}  // namespace ingot::testing
