// The stages between a text and its elaboration: parsing, name resolution, and the two analyses that the
// resolver runs.
#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// Returns the syntax tree, which points to `source` and must not outlive it.
std::unique_ptr<Module> parse(const SourceFile& source, Budget& budget);

using NamePredicate = FunctionRef<bool(const std::string& name)>;

/// Binds each name to its definition, finds the recursive functions, and builds each `match`'s decision tree.
/// A generic function that is never called gets no other check. The first module is the prelude, and each
/// comes after those that it imports. A module sees their names, the prelude's and the built-in ones, and may
/// shadow them.
void resolve(const std::vector<Module*>& modules, NamePredicate is_builtin, Budget& budget);

/// Returns a tree that takes each part of the subject apart at most once. The arms must be resolved. Throws
/// if they are not exhaustive, with an example of a missing value, or if an arm is unreachable.
Decision decide(std::vector<syntax::Arm>& arms, Budget& budget);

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
