// Symbolic integers. They are the dims of tensors, and also the indices and addresses inside kernels, so
// one simplifier cancels a reshape in a type and in a loop nest.
#pragma once

#include <compare>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ingot/error.hpp"
#include "support/function_ref.hpp"
#include "support/text.hpp"

namespace ingot {

/// The integers from `low` to `high`. The extremes of int64 stand for "unbounded".
struct Range {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();

  friend bool operator==(const Range&, const Range&) = default;
};

/// What a tensor's dim may be.
inline constexpr Range dim_range{0, (std::int64_t{1} << 40) - 1};

/// Thrown where arithmetic on dims leaves int64.
class DimOverflow : public Error {
 public:
  DimOverflow() : Error("a size overflows 64 bits") {}
};

struct Atom;
struct Monomial;

/// An int64 polynomial over atoms, in a canonical form, so `==` is cheap and true only of equal values.
/// `/` and `%` round down; what they give for a symbolic divisor that turns out to be 0 is unspecified.
class Dim {
 public:
  Dim(std::int64_t constant = 0) : constant_(constant) {}
  explicit Dim(std::shared_ptr<const Atom> atom);
  Dim(std::int64_t constant, std::vector<Monomial> terms);

  /// Symbols are told apart by name alone. Names that start with # are kept for Ingot's loops and buffers.
  static Dim symbol(std::string name, Range range = dim_range);
  /// A symbol in [low, high], where `high` may itself be symbolic.
  static Dim symbol(std::string name, std::int64_t low, const Dim& high);

  bool is_constant() const { return terms_ == nullptr; }
  std::optional<std::int64_t> constant() const;
  /// The constant that this must be.
  std::int64_t value() const;

  std::int64_t constant_term() const { return constant_; }
  std::span<const Monomial> terms() const;
  /// The atom that this is, if it is just one.
  const Atom* atom() const;
  bool is_symbol() const;
  /// The name of the symbol that this must be.
  const std::string& name() const;

  Range range() const;

  friend bool operator==(const Dim& left, const Dim& right);
  /// An arbitrary total order, for sorting. It does not compare values.
  friend std::strong_ordering order(const Dim& left, const Dim& right);

 private:
  std::int64_t constant_;
  std::shared_ptr<const std::vector<Monomial>> terms_;
};

/// What a polynomial cannot express.
struct Atom {
  enum class Kind : std::uint8_t { symbol, quotient, remainder, minimum, maximum };

  Kind kind;
  Dim left;   ///< of a symbol, its least value
  Dim right;  ///< of a symbol, its greatest value
  Range range;
  std::string name;
};

struct Monomial {
  std::int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;  ///< sorted, and never empty
};

std::strong_ordering order(const Atom& left, const Atom& right);
/// Graded lexicographic order, which ignores coefficients. A dim's terms descend in it.
std::strong_ordering order(const Monomial& left, const Monomial& right);

struct DimOrder {
  bool operator()(const Dim& left, const Dim& right) const { return order(left, right) < 0; }
};

Dim operator+(const Dim& left, const Dim& right);
Dim operator-(const Dim& left, const Dim& right);
Dim operator-(const Dim& dim);
Dim operator*(const Dim& left, const Dim& right);
Dim operator/(const Dim& dividend, const Dim& divisor);
Dim operator%(const Dim& dividend, const Dim& divisor);
Dim min(const Dim& left, const Dim& right);
Dim max(const Dim& left, const Dim& right);

inline Dim& operator+=(Dim& left, const Dim& right) { return left = left + right; }
inline Dim& operator*=(Dim& left, const Dim& right) { return left = left * right; }
inline Dim ceil_divide(const Dim& dividend, const Dim& divisor) { return (dividend + divisor - 1) / divisor; }
inline Dim round_up(const Dim& dim, const Dim& multiple) { return ceil_divide(dim, multiple) * multiple; }
inline Dim clamp(const Dim& dim, const Dim& low, const Dim& high) { return min(max(dim, low), high); }

/// Writes each outermost `a % b` as `a - a / b * b`, so that the digits of a number recombine.
Dim expand_remainders(const Dim& dim);

/// A number that divides every value of `dim`. All numbers divide 0, so that gives 0.
std::int64_t common_factor(const Dim& dim);

enum class Proof : std::uint8_t { no, yes, unknown };

/// `yes` and `no` hold for every value of the symbols.
Proof prove_at_most(const Dim& left, const Dim& right);
Proof prove_equal(const Dim& left, const Dim& right);
inline bool surely_at_most(const Dim& left, const Dim& right) {
  return prove_at_most(left, right) == Proof::yes;
}

/// Replaces each symbol for which `replacement` returns a value.
Dim substitute(const Dim& dim, FunctionRef<std::optional<Dim>(const Atom&)> replacement);
Dim substitute(const Dim& dim, const Dim& symbol, const Dim& replacement);

/// Adds the symbols of `dim` that `symbols` lacks.
void collect_symbols(const Dim& dim, std::vector<Dim>& symbols);
std::vector<Dim> symbols_of(const Dim& dim);
bool mentions(const Dim& dim, const Dim& symbol);

/// `slope * variable + rest`, where neither has `variable` as a factor.
struct Linear {
  Dim slope;
  Dim rest;
};
/// Nothing if `variable`, an atom, is raised to a power.
std::optional<Linear> split_linear(const Dim& dim, const Atom& variable);
/// How much `dim` grows with each step of `symbol`, if that is the same for every step.
std::optional<Dim> stride_along(const Dim& dim, const Dim& symbol);

/// A typical value, for choices that affect only speed or size.
std::int64_t estimate(const Dim& dim);

std::string to_string(const Dim& dim);

}  // namespace ingot
