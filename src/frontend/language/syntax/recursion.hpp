#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// Where one of some `Definitions` names another, or itself.
struct Mention {
  Function* caller;
  Function* callee;
  /// Null unless it is called there.
  const syntax::Call* call;
};

/// Gives the recursive functions their groups, which are as small as can be, and marks the fixed parameters.
void find_recursion(const Definitions& definitions, const std::vector<Mention>& mentions, Budget& budget);

}  // namespace ingot::language
