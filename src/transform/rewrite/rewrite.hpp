#pragma once

#include <initializer_list>

#include "ir/graph/builder.hpp"

namespace ingot::passes {

using graph::Term;
using graph::Terms;

/// Given a node's result, builds and returns a replacement of the same type, or returns no term.
using Rule = FunctionRef<Term(Term)>;

/// Visits nodes in order and applies the first rule that matches. What a rule builds is visited in its turn,
/// so rules must make progress. Whatever falls out of use goes at once, and frees its weights.
void rewrite(graph::Function& function, std::initializer_list<Rule> rules);

/// Whether a node does nothing that anything depends on.
bool is_dead(const graph::Node& node);

/// The rule of constant folding, for passes whose own rules want constant operands.
Term fold_constant(Term term);

}  // namespace ingot::passes
