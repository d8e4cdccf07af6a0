// Rewrite rules, and the rewriter that applies a table of them. A rule is data that reads like algebra:
//
//   const Rules rules{
//       {"multiply-by-one", x * 1, x, exact},
//       {"divide-by-power-of-two", x / c, x * (1 / c), exact, has_exact_reciprocal},
//       {"cube", power(x, 3), x * x * x, rounds("x * x overflows only if the cube does")},
//   };
//   rewrite(function, rules);
//
// transform/rules.hpp lists the tables.
#pragma once

#include <functional>

#include "transform/rewrite/pattern.hpp"

namespace ingot::passes {

/// What a rule claims about its results.
struct Exactness {
  /// Says why, or under what condition, a rule that changes rounding still keeps the numerical contract in
  /// docs/reference/numerics.md. It is empty for an exact rule.
  std::string_view when_safe;

  bool is_exact() const { return when_safe.empty(); }
};
/// The rule keeps every bit of every result, except that one NaN may become another.
inline constexpr Exactness exact{};
constexpr Exactness rounds(std::string_view when_safe) { return {when_safe}; }

/// A rule's side condition, in words and as a test.
struct Condition {
  std::string_view text;
  std::function<bool(const Match&)> holds = [](const Match&) { return true; };
};

struct Rule {
  /// A replacement that algebra cannot state, because it computes attributes or weights. It may decline a
  /// match by returning a null term, and what it has built is then erased.
  using Function = std::function<Term(const Match&)>;

  std::string_view name;
  Pattern pattern;
  /// A replacement pattern reuses the values that `pattern` matched, and its numbers take the result's dtype.
  std::variant<Pattern, Function> replacement;
  Exactness exactness;
  Condition condition{};

  /// Builds the replacement of `term`, broadcast to the same shape, or returns a null term if the rule does
  /// not apply. The term's uses are left as they are.
  Term apply(Term term) const;
};
using Rules = std::vector<Rule>;

/// Visits the nodes in order, and replaces each by the first rule that applies. New nodes are visited next,
/// so no rules may undo each other. A node that falls out of use is erased at once, which frees its weights.
void rewrite(graph::Function& function, const Rules& rules);

/// Whether a node has no used result, defines no symbol and has no effect.
bool is_dead(const graph::Node& node);

/// Returns the simpler term that the operator's own `fold` finds, or a null term. The builder has tried that
/// once, but the operands may have been rewritten since.
Term fold_again(Term term);

/// Returns the value of a node whose operands are constants, or a null term.
Term fold_constant(Term term);
/// Returns that value if there is one, and otherwise the term itself.
Term folded(Term term);
/// Constant folding as a rule, for the tables whose other rules need constant operands.
inline const Rule constant_folding{"fold-constant", wildcards::x, fold_constant, exact};

/// Returns what `action` does, or an empty value if it fails because of the user's program, for example by
/// dividing by zero. A pass then leaves that code alone, to fail at run time if it is ever reached.
auto unless_it_fails(const auto& action) -> decltype(action()) try {
  return action();
} catch (const InternalError&) {
  throw;
} catch (const Error&) {
  return {};
}

/// Returns `x` and the values that it is computed from, breadth first, along the edges that `follows`
/// accepts. The search stops at `limit` values, so that a pass that calls it at each node stays linear.
Terms upstream_of(Term x, std::size_t limit, FunctionRef<bool(Term result, Term operand)> follows);

}  // namespace ingot::passes
