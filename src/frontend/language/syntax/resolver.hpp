#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// Finds what each name means, which functions recurse, and how each `match` decides. This is all that is
/// checked of a generic function that is never called. `program` sees the names of `prelude`, and may hide
/// them.
void resolve(Module& prelude, Module& program, Budget& budget);

}  // namespace ingot::language
