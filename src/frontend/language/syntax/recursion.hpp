// Finds the groups of mutually recursive functions, and their *fixed* parameters (static arguments), which
// every recursive call passes on unchanged. In `fn fold(f, total, items)`, which calls `fold(f, f(total,
// first), rest)`, only `f` is fixed.
#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// An edge of the call graph: one function of a `Definitions` names another, or itself.
struct Mention {
  Function* caller;
  Function* callee;
  /// The call, or null if the function is named without being called.
  const syntax::Call* call;
};

/// Sets `Function::group` of each recursive function to its smallest group, and sets `Parameter::is_fixed`.
void find_recursion(const Definitions& definitions, const std::vector<Mention>& mentions, Budget& budget);

}  // namespace ingot::language
