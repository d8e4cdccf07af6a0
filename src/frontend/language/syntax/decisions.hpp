// Compiles pattern matching to a decision tree, as in Maranget's "Compiling Pattern Matching to Good Decision
// Trees", with the first-row heuristic.
//
//   arms:  (true, 0) => a,  (true, _) => b,  _ => c
//   tree:  split the tuple into (p, n);  if p { if n == 0 { a } else { b } } else { c }
#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// Returns a tree that takes each part of the subject apart at most once. The arms must be resolved. Throws
/// if they are not exhaustive, with an example of a missing value, or if an arm is unreachable.
Decision decide(std::vector<syntax::Arm>& arms, Budget& budget);

}  // namespace ingot::language
