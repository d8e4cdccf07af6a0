// Ranges of dims, and proofs of inequalities between them.
//
// To show that a polynomial is non-negative, the prover first tries interval arithmetic. If that fails, it
// eliminates one atom at a time (symbolic range propagation): it finds the sign of the atom's coefficient,
// and replaces the atom with the symbolic bound that minimizes the polynomial. The search has a fixed
// budget of steps. For example, if i is in [0, n - 1], then `n - 1 - i` is least at i = n - 1, where it is 0.
//
// Most claims that are put to the prover are false, and a search that fails uses up its whole budget. So the
// claim is first tested at a few points, in case one is a counterexample.
#include <algorithm>
#include <array>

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

/// Gives each symbol a value within its bounds. A *size* is a symbol with a large constant upper bound, as
/// an input's dim is, and any other symbol is taken for a counter.
class SamplePoint {
 public:
  /// Each size is near `size`, by up to `spread` according to its name. Each counter is at one of its bounds.
  SamplePoint(std::int64_t size, std::int64_t spread, bool counters_are_last)
      : size_(size), spread_(spread), counters_are_last_(counters_are_last) {}

  /// Returns nothing if the point is not a valid one, or if the dim overflows or is too long to evaluate.
  std::optional<std::int64_t> evaluate(const Dim& dim) {
    std::int64_t sum = dim.constant_term();
    for (const Monomial& term : dim.terms()) {
      std::int64_t product = term.coefficient;
      for (const auto& atom : term.factors) {
        const auto factor = --atoms_left_ < 0 ? std::nullopt : evaluate(*atom);
        if (!factor || __builtin_mul_overflow(product, *factor, &product)) return std::nullopt;
      }
      if (__builtin_add_overflow(sum, product, &sum)) return std::nullopt;
    }
    return sum;
  }

 private:
  std::optional<std::int64_t> evaluate(const Atom& atom) {
    const auto left = evaluate(atom.left);
    const auto right = evaluate(atom.right);
    if (!left || !right) return std::nullopt;
    if (atom.kind == symbol)
      return *left <= *right ? std::optional(choose(atom, *left, *right)) : std::nullopt;
    if (atom.kind == minimum) return std::min(left, right);
    if (atom.kind == maximum) return std::max(left, right);
    if (*right <= 0) return std::nullopt;
    const bool rounds_up = *left % *right < 0;
    return atom.kind == quotient ? (*left / *right) - (rounds_up ? 1 : 0)
                                 : (*left % *right) + (rounds_up ? *right : 0);
  }

  std::int64_t choose(const Atom& variable, std::int64_t low, std::int64_t high) const {
    constexpr std::int64_t least_bound_of_size = 1 << 20;
    if (!variable.right.is_constant() || high < least_bound_of_size) return counters_are_last_ ? high : low;
    std::int64_t offset = 0;
    for (const unsigned char letter : variable.name) offset = ((offset * 31) + letter) % spread_;
    return std::clamp(size_ + offset, low, high);
  }

  std::int64_t size_;
  std::int64_t spread_;
  bool counters_are_last_;
  int atoms_left_ = 4096;
};

/// Whether `left <= right` has the truth value `truth` at any of the sample points.
bool is_ever(bool truth, const Dim& left, const Dim& right) {
  std::array points{SamplePoint(1000, 499, true), SamplePoint(1, 1, false), SamplePoint(1000, 251, false),
                    SamplePoint(0, 1, false)};
  return std::ranges::any_of(points, [&](SamplePoint& point) {
    const auto lower = point.evaluate(left);
    const auto upper = point.evaluate(right);
    return lower && upper && (*lower <= *upper) == truth;
  });
}

/// Searches for a proof that `left <= right` always has the truth value `truth`.
bool is_always(bool truth, const Dim& left, const Dim& right) {
  if (is_ever(!truth, left, right)) return false;
  try {
    return Prover().is_nonnegative(truth ? right - left : left - right - 1);
  } catch (const DimOverflow&) {
    return false;
  }
}

/// Decides `left <= right` if the two ranges suffice for that.
Proof compare_ranges(const Dim& left, const Dim& right) {
  if (left.is_constant() && right.is_constant())
    return left.value() <= right.value() ? Proof::yes : Proof::no;
  // Every dim is an int64, even one whose range is unbounded.
  if (left == all_integers.low || right == all_integers.high) return Proof::yes;
  const Range lower = left.range();
  const Range upper = right.range();
  if (lower.high < upper.low) return Proof::yes;
  return lower.low > upper.high ? Proof::no : Proof::unknown;
}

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

bool surely_at_most(const Dim& left, const Dim& right) {
  const Proof by_ranges = compare_ranges(left, right);
  return by_ranges == Proof::unknown ? is_always(true, left, right) : by_ranges == Proof::yes;
}

Proof prove_at_most(const Dim& left, const Dim& right) {
  if (const Proof by_ranges = compare_ranges(left, right); by_ranges != Proof::unknown) return by_ranges;
  if (is_always(true, left, right)) return Proof::yes;
  return is_always(false, left, right) ? Proof::no : Proof::unknown;
}

Proof prove_equal(const Dim& left, const Dim& right) {
  if (left == right) return Proof::yes;
  const Proof forward = prove_at_most(left, right);
  const Proof backward = prove_at_most(right, left);
  if (forward == Proof::no || backward == Proof::no) return Proof::no;
  return forward == backward ? forward : Proof::unknown;
}

}  // namespace ingot
