// Division, remainder, minimum and maximum of dims. Each operation applies the rewrite rules that it can
// prove, and wraps what remains in an atom. For example, if 0 <= j < 4:
//
//   (4 * i + j) / 4  ->  i          (4 * i + j) % 4  ->  j
//   i / 2 / 4        ->  i / 8      i % 8 % 4        ->  i % 4
//   min(j, 4)        ->  j
#include <algorithm>
#include <numeric>

#include "support/dim.hpp"
#include "support/error.hpp"

namespace ingot {
namespace {

using enum Atom::Kind;

constexpr Range unbounded;

std::int64_t floor_divide(std::int64_t dividend, std::int64_t positive_divisor) {
  return (dividend / positive_divisor) - (dividend % positive_divisor < 0 ? 1 : 0);
}

Range range_of(Atom::Kind kind, Range a, Range b) {
  if (kind == minimum) return {std::min(a.low, b.low), std::min(a.high, b.high)};
  if (kind == maximum) return {std::max(a.low, b.low), std::max(a.high, b.high)};
  if (b.low < 0) return unbounded;
  const std::int64_t least = std::max<std::int64_t>(b.low, 1);
  const std::int64_t most = std::max<std::int64_t>(b.high, 1);
  if (kind == remainder) {
    return {0, std::min(a.low >= 0 ? a.high : unbounded.high, most == unbounded.high ? most : most - 1)};
  }
  return {a.low == unbounded.low ? a.low : floor_divide(a.low, a.low < 0 ? least : most),
          a.high == unbounded.high ? a.high : floor_divide(a.high, a.high < 0 ? most : least)};
}

/// Deducts the size of `dim`, as a tree, from a budget of atoms. Atoms share their operands, so a few
/// operations can build an exponentially large formula that no traversal would finish.
void charge_size(const Dim& dim, int& atoms_left) {
  for (const Monomial& term : dim.terms()) {
    for (const auto& atom : term.factors) {
      if (--atoms_left < 0) fail("the formula of a dim grows too long");
      if (atom->kind == symbol) continue;
      charge_size(atom->left, atoms_left);
      charge_size(atom->right, atoms_left);
    }
  }
}

Dim make_atom(Atom::Kind kind, const Dim& left, const Dim& right) {
  int atoms_left = 20'000;
  charge_size(left, atoms_left);
  charge_size(right, atoms_left);
  const Range range = range_of(kind, left.range(), right.range());
  if (range.low == range.high) return range.low;
  return Dim(std::make_shared<const Atom>(Atom{kind, left, right, range, {}}));
}

const Atom* as(Atom::Kind kind, const Dim& dim) {
  return dim.atom() != nullptr && dim.atom()->kind == kind ? dim.atom() : nullptr;
}

/// Whether `0 <= dim < base` can be proved.
bool is_in_range(const Dim& dim, const Dim& base) {
  return surely_at_most(0, dim) && surely_at_most(dim + 1, base);
}

/// `dividend == whole * divisor + rest`.
struct Division {
  Dim whole;
  Dim rest;
};

/// Divides by a positive constant: the terms whose coefficients are multiples of it go to `whole`.
Division take_multiples(const Dim& dividend, std::int64_t divisor) {
  std::vector<Monomial> whole;
  std::vector<Monomial> rest;
  for (const Monomial& term : dividend.terms()) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, term.factors});
    } else {
      rest.push_back(term);
    }
  }
  const std::int64_t left_over = dividend.constant_term() % divisor;
  return {{floor_divide(dividend.constant_term(), divisor), std::move(whole)},
          {left_over < 0 ? left_over + divisor : left_over, std::move(rest)}};
}

std::optional<Dim> divide_exactly(const Monomial& dividend, const Monomial& divisor) {
  if (dividend.coefficient == unbounded.low || dividend.coefficient % divisor.coefficient != 0) return {};
  Dim result = dividend.coefficient / divisor.coefficient;
  auto wanted = divisor.factors.begin();
  for (const auto& atom : dividend.factors) {
    if (wanted != divisor.factors.end() && order(*atom, **wanted) == 0) {
      ++wanted;
    } else {
      result *= Dim(atom);
    }
  }
  return wanted == divisor.factors.end() ? std::optional(result) : std::nullopt;
}

/// Polynomial long division. The loop terminates because each step replaces a term with lower-order ones.
Division long_division(const Dim& dividend, const Dim& divisor) {
  Division division{0, dividend};
  for (std::size_t next = 0; next < division.rest.terms().size();) {
    if (const auto step = divide_exactly(division.rest.terms()[next], divisor.terms().front())) {
      division = {division.whole + *step, division.rest - *step * divisor};
    } else {
      ++next;
    }
  }
  // Dividing by a sum can leave a remainder that is more complex than the dividend; such a result is dropped.
  const bool is_sum = divisor.terms().size() > 1 || divisor.constant_term() != 0;
  return is_sum && division.rest != 0 && !is_in_range(division.rest, divisor) ? Division{0, dividend}
                                                                              : division;
}

Division split(const Dim& dividend, const Dim& divisor) {
  if (divisor == 0) fail("a dim is divided by zero");
  return divisor.is_constant() ? take_multiples(dividend, divisor.value()) : long_division(dividend, divisor);
}

/// A dividend written as `high * base + low`, where `base` is a factor of the divisor and `0 <= low < base`.
struct Digits {
  std::int64_t base;
  Dim high;
  Dim low;
};

std::optional<Digits> split_digits(const Dim& dividend, const Dim& divisor) {
  if (!divisor.is_constant()) return std::nullopt;
  std::optional<Digits> best;
  for (const Monomial& term : dividend.terms()) {
    const std::int64_t base = std::gcd(term.coefficient % divisor.value(), divisor.value());
    if (base <= (best ? best->base : 1)) continue;
    const auto [high, low] = take_multiples(dividend, base);
    if (is_in_range(low, base)) best = {base, high, low};
  }
  return best;
}

/// Matches `dim` against `x % m`, where `m` is a constant multiple of `divisor`. Returns null if it does not
/// match.
const Atom* as_remainder_of_multiple(const Dim& dim, const Dim& divisor) {
  const Atom* inner = as(remainder, dim);
  return inner != nullptr && inner->right.is_constant() && divisor.is_constant() &&
                 inner->right % divisor == 0
             ? inner
             : nullptr;
}

Dim extremum(Atom::Kind kind, const Dim& left, const Dim& right) {
  const auto dominates = [&](const Dim& a, const Dim& b) {
    return kind == minimum ? surely_at_most(a, b) : surely_at_most(b, a);
  };
  if (dominates(left, right)) return left;
  if (dominates(right, left)) return right;
  for (const auto& [nested, other] : {std::pair{left, right}, std::pair{right, left}}) {
    if (const Atom* inner = as(kind, nested)) {
      if (dominates(other, inner->left)) return extremum(kind, other, inner->right);
      if (dominates(other, inner->right)) return extremum(kind, other, inner->left);
    }
  }
  return order(left, right) < 0 ? make_atom(kind, left, right) : make_atom(kind, right, left);
}

}  // namespace

Dim operator/(const Dim& dividend, const Dim& divisor) {
  if (divisor.constant().value_or(0) < 0) return -dividend / -divisor;
  const auto [whole, rest] = split(dividend, divisor);
  if (rest == 0 || is_in_range(rest, divisor)) return whole;
  if (const auto digits = split_digits(rest, divisor)) return whole + digits->high / (divisor / digits->base);
  if (const Atom* inner = as_remainder_of_multiple(rest, divisor)) {
    return whole + inner->left / divisor % (inner->right / divisor);
  }
  const Dim variable_part = rest - rest.constant_term();
  if (const Atom* inner = as(quotient, variable_part); inner != nullptr && surely_at_most(0, divisor)) {
    return whole + (inner->left + rest.constant_term() * inner->right) / (inner->right * divisor);
  }
  return whole + make_atom(quotient, rest, divisor);
}

Dim operator%(const Dim& dividend, const Dim& divisor) {
  if (divisor.constant().value_or(0) < 0) return -(-dividend % -divisor);
  Dim rest = split(dividend, divisor).rest;
  if (rest == 0 || is_in_range(rest, divisor)) return rest;
  if (const auto digits = split_digits(rest, divisor)) {
    return digits->high % (divisor / digits->base) * digits->base + digits->low;
  }
  if (const Atom* inner = as_remainder_of_multiple(rest, divisor)) return inner->left % divisor;
  return make_atom(remainder, rest, divisor);
}

std::int64_t common_factor(const Dim& dim) {
  std::int64_t factor = std::abs(dim.constant_term());
  for (const Monomial& term : dim.terms()) factor = std::gcd(factor, term.coefficient);
  return factor;
}

Dim min(const Dim& left, const Dim& right) { return extremum(minimum, left, right); }
Dim max(const Dim& left, const Dim& right) { return extremum(maximum, left, right); }

}  // namespace ingot
