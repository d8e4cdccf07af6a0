// The canonical form of a dim, and ring arithmetic on it.
#include "support/dim.hpp"

#include <algorithm>

#include "support/containers.hpp"
#include "support/error.hpp"

namespace ingot {
namespace {

std::int64_t checked_add(std::int64_t left, std::int64_t right) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(left, right, &sum)) throw DimOverflow();
  return sum;
}

std::int64_t checked_multiply(std::int64_t left, std::int64_t right) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(left, right, &product)) throw DimOverflow();
  return product;
}

void append_scaled(std::vector<Monomial>& terms, const Dim& dim, std::int64_t scale) {
  if (scale == 0) return;
  for (const Monomial& term : dim.terms()) {
    terms.push_back({checked_multiply(term.coefficient, scale), term.factors});
  }
}

Dim add_scaled(const Dim& left, const Dim& right, std::int64_t scale) {
  const std::int64_t constant =
      checked_add(left.constant_term(), checked_multiply(right.constant_term(), scale));
  if (right.is_constant()) return left.with_constant_term(constant);
  if (left.is_constant() && scale == 1) return right.with_constant_term(constant);
  std::vector<Monomial> terms;
  terms.reserve(left.terms().size() + right.terms().size());
  append_scaled(terms, left, 1);
  append_scaled(terms, right, scale);
  return {constant, std::move(terms)};
}

Monomial multiply(const Monomial& left, const Monomial& right) {
  Monomial product{checked_multiply(left.coefficient, right.coefficient), {}};
  std::merge(left.factors.begin(), left.factors.end(), right.factors.begin(), right.factors.end(),
             std::back_inserter(product.factors),
             [](const auto& a, const auto& b) { return order(*a, *b) < 0; });
  return product;
}

/// Bounds the work that a hostile model can cause by multiplying sums.
constexpr std::size_t most_terms = 4096;
constexpr std::size_t highest_degree = 64;

}  // namespace

Dim::Dim(std::shared_ptr<const Atom> atom) : Dim(0, {Monomial{1, {std::move(atom)}}}) {}

Dim::Dim(std::int64_t constant, std::vector<Monomial> terms) : constant_(constant) {
  if (terms.empty()) return;
  std::sort(terms.begin(), terms.end(), [](const Monomial& a, const Monomial& b) { return order(a, b) > 0; });
  if (terms.front().factors.size() > highest_degree) throw DimOverflow();
  // Like terms are now adjacent, and are merged in place. The first `kept` terms are the result so far.
  std::size_t kept = 0;
  for (Monomial& term : terms) {
    if (kept > 0 && order(terms[kept - 1], term) == 0) {
      terms[kept - 1].coefficient = checked_add(terms[kept - 1].coefficient, term.coefficient);
    } else {
      std::swap(terms[kept++], term);
    }
    if (terms[kept - 1].coefficient == 0) --kept;
  }
  if (kept > most_terms) throw DimOverflow();
  terms.resize(kept);
  if (kept > 0) terms_ = std::make_shared<const std::vector<Monomial>>(std::move(terms));
}

Dim Dim::symbol(std::string name, Range range) { return symbol(std::move(name), range.low, range.high); }

Dim Dim::symbol(std::string name, std::int64_t low, const Dim& high) {
  const Range range{low, std::max(low, high.range().high)};
  return Dim(std::make_shared<const Atom>(Atom{Atom::Kind::symbol, low, high, range, std::move(name)}));
}

std::optional<std::int64_t> Dim::constant() const {
  return is_constant() ? std::optional(constant_) : std::nullopt;
}

std::int64_t Dim::value() const {
  invariant(is_constant(), "expected a constant dim, but it is symbolic");
  return constant_;
}

std::span<const Monomial> Dim::terms() const { return terms_ ? *terms_ : std::span<const Monomial>(); }

Dim Dim::with_constant_term(std::int64_t constant) const {
  Dim result = *this;
  result.constant_ = constant;
  return result;
}

const Atom* Dim::atom() const {
  if (constant_ != 0 || terms().size() != 1) return nullptr;
  const Monomial& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front().get() : nullptr;
}

bool Dim::is_symbol() const { return atom() != nullptr && atom()->kind == Atom::Kind::symbol; }

const std::string& Dim::name() const {
  invariant(is_symbol(), "only a symbol has a name");
  return atom()->name;
}

std::strong_ordering order(const Atom& left, const Atom& right) {
  if (&left == &right) return std::strong_ordering::equal;
  if (left.kind != right.kind) return left.kind <=> right.kind;
  if (left.kind == Atom::Kind::symbol) return left.name <=> right.name;
  const auto by_left = order(left.left, right.left);
  return by_left != 0 ? by_left : order(left.right, right.right);
}

std::strong_ordering order(const Monomial& left, const Monomial& right) {
  if (left.factors.size() != right.factors.size()) return left.factors.size() <=> right.factors.size();
  for (std::size_t i = 0; i < left.factors.size(); ++i) {
    if (const auto by_factor = order(*right.factors[i], *left.factors[i]); by_factor != 0) return by_factor;
  }
  return std::strong_ordering::equal;
}

std::strong_ordering order(const Dim& left, const Dim& right) {
  if (left.terms().size() != right.terms().size()) return right.terms().size() <=> left.terms().size();
  for (std::size_t i = 0; left.terms_ != right.terms_ && i < left.terms().size(); ++i) {
    const Monomial& a = left.terms()[i];
    const Monomial& b = right.terms()[i];
    if (a.coefficient != b.coefficient) return a.coefficient <=> b.coefficient;
    if (const auto by_factors = order(b, a); by_factors != 0) return by_factors;
  }
  return left.constant_ <=> right.constant_;
}

bool operator==(const Dim& left, const Dim& right) {
  return left.constant_ == right.constant_ && order(left, right) == 0;
}

Dim operator+(const Dim& left, const Dim& right) { return add_scaled(left, right, 1); }
Dim operator-(const Dim& left, const Dim& right) { return add_scaled(left, right, -1); }
Dim operator-(const Dim& dim) { return add_scaled(0, dim, -1); }

Dim operator*(const Dim& left, const Dim& right) {
  if (left.is_constant()) return add_scaled(0, right, left.constant_term());
  if (right.is_constant()) return add_scaled(0, left, right.constant_term());
  if (left.terms().size() * right.terms().size() > most_terms) throw DimOverflow();
  std::vector<Monomial> terms;
  append_scaled(terms, left, right.constant_term());
  append_scaled(terms, right, left.constant_term());
  for (const Monomial& a : left.terms()) {
    for (const Monomial& b : right.terms()) terms.push_back(multiply(a, b));
  }
  return {checked_multiply(left.constant_term(), right.constant_term()), std::move(terms)};
}

std::optional<Linear> split_linear(const Dim& dim, const Atom& variable) {
  std::int64_t constant_slope = 0;
  std::vector<Monomial> slope;
  std::vector<Monomial> rest;
  for (Monomial term : dim.terms()) {
    const auto power =
        std::erase_if(term.factors, [&](const auto& atom) { return order(*atom, variable) == 0; });
    if (power > 1) return std::nullopt;
    if (term.factors.empty()) {
      constant_slope = term.coefficient;
    } else {
      (power == 1 ? slope : rest).push_back(std::move(term));
    }
  }
  return Linear{{constant_slope, std::move(slope)}, {dim.constant_term(), std::move(rest)}};
}

}  // namespace ingot
