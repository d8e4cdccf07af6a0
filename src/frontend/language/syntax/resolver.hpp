// Name resolution, which runs between parsing and elaboration.
#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// Binds each name to its definition, finds the recursive functions, and builds each `match`'s decision tree.
/// A generic function that is never called gets no other check. `program` sees the names of `prelude`, and
/// may shadow them.
void resolve(Module& prelude, Module& program, Budget& budget);

}  // namespace ingot::language
