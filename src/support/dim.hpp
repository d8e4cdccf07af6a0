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

/// The range of a tensor's dim.
inline constexpr Range dim_range{0, (std::int64_t{1} << 40) - 1};

/// Thrown if arithmetic on dims overflows int64, or if a polynomial has too many terms or too high a degree.
class DimOverflow : public Error {
 public:
  DimOverflow() : Error("a size overflows 64 bits") {}
};

struct Atom;
struct Monomial;

/// An int64 polynomial over atoms, such as `2 * n + (h - 1) / 2`. The form is canonical, so `==` is cheap.
/// Dims that compare equal have equal values, but the converse may need `prove_equal`. `/` and `%` round
/// down; their result is unspecified if a symbolic divisor is 0 at run time.
class Dim {
 public:
  Dim(std::int64_t constant = 0) : constant_(constant) {}
  explicit Dim(std::shared_ptr<const Atom> atom);
  Dim(std::int64_t constant, std::vector<Monomial> terms);

  /// Symbols are identified by name alone, whatever their ranges and typical sizes. Names that start with #
  /// are reserved for Ingot's loops and buffers.
  static Dim symbol(std::string name, Range range = dim_range);
  /// Returns a symbol in [low, high], where `high` may itself be symbolic.
  static Dim symbol(std::string name, std::int64_t low, const Dim& high);

  bool is_constant() const { return terms_ == nullptr; }
  std::optional<std::int64_t> constant() const;
  /// Returns the value of this dim, which must be a constant.
  std::int64_t value() const;

  std::int64_t constant_term() const { return constant_; }
  std::span<const Monomial> terms() const;
  /// Returns a dim with the same terms, which it shares, and another constant term.
  Dim with_constant_term(std::int64_t constant) const;
  /// Returns the atom if this dim is a single atom, and null otherwise.
  const Atom* atom() const;
  bool is_symbol() const;
  /// Returns the name of this dim, which must be a symbol.
  const std::string& name() const;

  /// Returns conservative bounds, computed by interval arithmetic.
  Range range() const;

  friend bool operator==(const Dim& left, const Dim& right);
  /// An arbitrary total order, for sorting. It does not compare values.
  friend std::strong_ordering order(const Dim& left, const Dim& right);

 private:
  std::int64_t constant_;
  std::shared_ptr<const std::vector<Monomial>> terms_;
};

/// A variable of the polynomial: a symbol, or a non-polynomial operation on the dims `left` and `right`.
struct Atom {
  enum class Kind : std::uint8_t { symbol, quotient, remainder, minimum, maximum };

  Kind kind;
  Dim left;   ///< the first operand, or a symbol's lower bound
  Dim right;  ///< the second operand, or a symbol's upper bound
  Range range;
  std::string name;
  /// The value that a symbol usually has at run time, if that is known.
  std::optional<std::int64_t> typical{};
};

struct Monomial {
  std::int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;  ///< sorted, and never empty
};

std::strong_ordering order(const Atom& left, const Atom& right);
/// Compares in graded lexicographic order, ignoring coefficients. A dim's terms are sorted in descending
/// order.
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

/// Rewrites each outermost `a % b` as `a - a / b * b`, so that a split index recombines: `i / 4 * 4 + i % 4`
/// becomes `i`.
Dim expand_remainders(const Dim& dim);

/// Returns a number that divides every value of `dim`: the GCD of its coefficients. The result for 0 is 0.
std::int64_t common_factor(const Dim& dim);

enum class Proof : std::uint8_t { no, yes, unknown };

/// Tries to decide a comparison. `yes` and `no` hold for every value of the symbols.
Proof prove_at_most(const Dim& left, const Dim& right);
Proof prove_equal(const Dim& left, const Dim& right);
/// Whether `prove_at_most` would answer `yes`. This is cheaper, since it never tries to prove the opposite.
bool surely_at_most(const Dim& left, const Dim& right);

/// Replaces each symbol for which `replacement` returns a value.
Dim substitute(const Dim& dim, FunctionRef<std::optional<Dim>(const Atom&)> replacement);
Dim substitute(const Dim& dim, const Dim& symbol, const Dim& replacement);

/// Appends the symbols of `dim` that are not yet in `symbols`.
void collect_symbols(const Dim& dim, std::vector<Dim>& symbols);
std::vector<Dim> symbols_of(const Dim& dim);
bool mentions(const Dim& dim, const Dim& symbol);

/// The form `slope * variable + rest`, where neither `slope` nor `rest` has `variable` as a factor.
struct Linear {
  Dim slope;
  Dim rest;
};
/// Writes `dim` as a linear function of an atom. Returns nullopt if the atom is raised to a power.
std::optional<Linear> split_linear(const Dim& dim, const Atom& variable);
/// Returns how much `dim` grows when `symbol` grows by 1, if that does not depend on `symbol`.
std::optional<Dim> stride_along(const Dim& dim, const Dim& symbol);

// Typical sizes steer the choices that affect only speed or memory: code must be right for every value. A
// symbol that has no typical size of its own, such as a loop's counter, takes that of its upper bound.

/// The size that is assumed for a symbol whose typical size is unknown.
inline constexpr std::int64_t assumed_size = 64;

/// Returns the value of `dim` when each symbol has its typical or assumed size, clamped to its range.
std::int64_t estimate(const Dim& dim);
/// Returns `estimate(dim)`, or nullopt if no symbol of `dim` has a typical size.
std::optional<std::int64_t> typical_size(const Dim& dim);
/// Returns a dim equal to `dim`, in which every symbol has this typical size.
Dim with_typical_size(const Dim& dim, std::optional<std::int64_t> size);

std::string to_string(const Dim& dim);

}  // namespace ingot
