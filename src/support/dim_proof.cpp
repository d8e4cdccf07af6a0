// Ranges of dims, and proofs of inequalities between them.
//
// To show that a polynomial is non-negative, the prover first tries interval arithmetic. If that fails, it
// eliminates one atom at a time (symbolic range propagation): it finds the sign of the atom's coefficient,
// and replaces the atom with the symbolic bound that minimizes the polynomial. The search has a fixed
// budget of steps. For example, if i is in [0, n - 1], then `n - 1 - i` is least at i = n - 1, where it is 0.
#include <algorithm>

#include "support/dim.hpp"

namespace ingot {
namespace {

using enum Atom::Kind;

constexpr Range all_integers;

std::int64_t saturating_multiply(std::int64_t left, std::int64_t right) {
  if (left == 0 || right == 0) return 0;
  const auto is_infinite = [](std::int64_t x) { return x == all_integers.low || x == all_integers.high; };
  std::int64_t product = 0;
  if (!is_infinite(left) && !is_infinite(right) && !__builtin_mul_overflow(left, right, &product)) {
    return product;
  }
  return (left < 0) == (right < 0) ? all_integers.high : all_integers.low;
}

Range operator*(Range a, Range b) {
  const auto [low, high] =
      std::minmax({saturating_multiply(a.low, b.low), saturating_multiply(a.low, b.high),
                   saturating_multiply(a.high, b.low), saturating_multiply(a.high, b.high)});
  return {low, high};
}

Range operator+(Range a, Range b) {
  const auto bound = [](std::int64_t x, std::int64_t y, std::int64_t infinite) {
    std::int64_t sum = 0;
    return x == infinite || y == infinite || __builtin_add_overflow(x, y, &sum) ? infinite : sum;
  };
  return {bound(a.low, b.low, all_integers.low), bound(a.high, b.high, all_integers.high)};
}

/// Atoms whose bounds mention other atoms are eliminated first, so that those other atoms can cancel.
int elimination_priority(const Atom& atom) {
  if (atom.kind != symbol) return 2;
  return atom.right.is_constant() ? 0 : 1;
}

class Prover {
 public:
  bool is_nonnegative(const Dim& dim) {
    const Range range = dim.range();
    if (range.low >= 0) return true;
    if (range.high < 0 || --fuel_ < 0) return false;
    for (int level = 2; level >= 0; --level) {
      for (const Monomial& term : dim.terms()) {
        for (const auto& atom : term.factors) {
          if (elimination_priority(*atom) == level && eliminate(dim, *atom)) return true;
        }
      }
    }
    return false;
  }

 private:
  /// Tries to prove `dim >= 0` by replacing `atom` with the bound at which `dim` is least.
  bool eliminate(const Dim& dim, const Atom& atom) {
    const auto linear = fuel_ > 0 ? split_linear(dim, atom) : std::nullopt;
    if (!linear) return false;
    const bool is_increasing = is_nonnegative(linear->slope);
    if (!is_increasing && !is_nonnegative(-linear->slope)) return false;
    const auto holds_at = [&](const Dim& bound) {
      return is_nonnegative(linear->slope * bound + linear->rest);
    };

    switch (atom.kind) {
      case symbol: {
        const Dim& bound = is_increasing ? atom.left : atom.right;
        return bound != all_integers.low && bound != all_integers.high && holds_at(bound);
      }
      case minimum:
      case maximum:
        return is_increasing == (atom.kind == minimum) ? holds_at(atom.left) && holds_at(atom.right)
                                                       : holds_at(atom.left) || holds_at(atom.right);
      case remainder: return atom.right.range().low >= 0 && holds_at(is_increasing ? 0 : atom.right - 1);
      case quotient: {
        const std::int64_t divisor = atom.right.constant().value_or(0);
        if (divisor <= 0) return false;
        // An integer is not negative if `divisor` times it exceeds `-divisor`.
        const Dim multiple = is_increasing ? atom.left - (divisor - 1) : atom.left;
        return is_nonnegative(linear->slope * multiple + linear->rest * divisor + (divisor - 1));
      }
    }
    return false;
  }

  /// The number of search steps that remain before the prover gives up.
  int fuel_ = 24;
};

}  // namespace

Range Dim::range() const {
  Range sum{constant_, constant_};
  for (const Monomial& term : terms()) {
    Range product{term.coefficient, term.coefficient};
    for (const auto& atom : term.factors) product = product * atom->range;
    sum = sum + product;
  }
  return sum;
}

Proof prove_at_most(const Dim& left, const Dim& right) {
  if (left.is_constant() && right.is_constant())
    return left.value() <= right.value() ? Proof::yes : Proof::no;
  // Every dim is an int64, even one whose range is unbounded.
  if (left == all_integers.low || right == all_integers.high) return Proof::yes;
  if (left.range().high < right.range().low) return Proof::yes;
  if (left.range().low > right.range().high) return Proof::no;
  try {
    const Dim margin = right - left;
    if (Prover().is_nonnegative(margin)) return Proof::yes;
    return Prover().is_nonnegative(-margin - 1) ? Proof::no : Proof::unknown;
  } catch (const DimOverflow&) {
    return Proof::unknown;
  }
}

Proof prove_equal(const Dim& left, const Dim& right) {
  if (left == right) return Proof::yes;
  const Proof forward = prove_at_most(left, right);
  const Proof backward = prove_at_most(right, left);
  if (forward == Proof::no || backward == Proof::no) return Proof::no;
  return forward == backward ? forward : Proof::unknown;
}

}  // namespace ingot
