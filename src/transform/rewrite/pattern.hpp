// Patterns over Graph IR, written as the formulas that they stand for, and the matcher that finds them:
//
//   using namespace wildcards;
//   if (const Match found{x * sigmoid(x), term}) use(found[x]);
//
// A pattern matches literally, except that the operands of `+`, `*` and `&` may come in either order. Wrap it
// in `approximately` to match every way of writing the same real function. A wildcard or an operation that
// appears twice in a pattern must match the same value both times.
#pragma once

#include "ir/ops/elementwise.hpp"

namespace ingot::passes {

using graph::Term;
using graph::Terms;

/// An immutable expression tree. Copies share their nodes.
class Pattern {
 public:
  enum class Kind : std::uint8_t {
    wildcard,         ///< matches any value
    number_wildcard,  ///< matches any splat, which is a constant whose elements are all equal
    number,           ///< matches a splat of `number`, and tells -0 from +0
    operation,        ///< matches a result of the named operator, whatever its attributes
  };

  struct Node {
    Kind kind;
    std::string_view name;
    /// The patterns of an operation's first operands. Any further operands are unconstrained.
    std::vector<Pattern> operands;
    double number = 0;
    /// The operator that a replacement builds. It is null for a family.
    graph::Op op;
    /// If the operation stands for a family of operators, tests whether one belongs to it.
    bool (*is_member)(const graph::Operator&) = nullptr;
    bool is_approximate = false;
  };

  explicit Pattern(Node node) : node_(std::make_shared<Node>(std::move(node))) {}
  Pattern(double number) : Pattern(Node{.kind = Kind::number, .number = number}) {}
  Pattern(const graph::Op& op, std::vector<Pattern> operands)
      : Pattern(
            Node{.kind = Kind::operation, .name = op->name(), .operands = std::move(operands), .op = op}) {}

  const Node* operator->() const { return node_.get(); }
  bool is_number() const { return node_->kind == Kind::number || node_->kind == Kind::number_wildcard; }
  /// Whether a result of `op` might match. It is a cheap test, by which the rewriter skips rules.
  bool admits(const graph::Operator& op) const;

  friend bool operator==(const Pattern& left, const Pattern& right);

 private:
  std::shared_ptr<const Node> node_;
};

/// Makes every elementwise function, such as `ops::exp`, applicable to patterns.
template <class... Operands>
Pattern applied(const ops::Function& function, const Operands&... operands) {
  return {std::make_shared<ops::Map>(function), {Pattern(operands)...}};
}
inline Pattern operator+(const Pattern& left, const Pattern& right) { return ops::add(left, right); }
inline Pattern operator-(const Pattern& left, const Pattern& right) { return ops::subtract(left, right); }
inline Pattern operator*(const Pattern& left, const Pattern& right) { return ops::multiply(left, right); }
inline Pattern operator/(const Pattern& left, const Pattern& right) { return ops::divide(left, right); }
inline Pattern operator&(const Pattern& left, const Pattern& right) { return ops::bit_and(left, right); }

/// Returns the pattern of any other operator, such as `operation<Transpose>({x})`. The `attributes` go to its
/// constructor.
template <class Operator>
Pattern operation(std::vector<Pattern> operands = {}, const auto&... attributes) {
  return {std::make_shared<Operator>(attributes...), std::move(operands)};
}

/// Returns a pattern that matches every operator derived from `Family`.
template <class Family>
Pattern family(std::string_view name, std::vector<Pattern> operands = {}) {
  const auto is_member = [](const graph::Operator& op) {
    return dynamic_cast<const Family*>(&op) != nullptr;
  };
  return Pattern({Pattern::Kind::operation, name, std::move(operands), 0, nullptr, is_member});
}

/// Makes a whole pattern match up to rounding. The terms of a sum and the factors of a product may then come
/// in any order and grouping, dividing equals multiplying by a reciprocal, and numbers need only be
/// `nearly_equal`. For example, `approximately(x * a / 2)` matches `(0.5 * a) * x`.
Pattern approximately(const Pattern& pattern);

/// Whether a constant of `dtype` is within a few rounding errors of `wanted`: those of f64 for an f64, and
/// otherwise those of f32.
bool nearly_equal(double number, double wanted, DType dtype);

/// The variables with which patterns are written.
namespace wildcards {
inline const Pattern x({Pattern::Kind::wildcard, "x"}), w({Pattern::Kind::wildcard, "w"});
inline const Pattern a({Pattern::Kind::wildcard, "a"}), b({Pattern::Kind::wildcard, "b"});
/// `c` and `d` match only numbers.
inline const Pattern c({Pattern::Kind::number_wildcard, "c"}), d({Pattern::Kind::number_wildcard, "d"});
inline const Pattern contraction = family<ops::Contraction>("contraction", {x, w});
}  // namespace wildcards

/// One way in which a term fits a pattern. It converts to false if there is none.
class Match {
 public:
  using Filter = FunctionRef<bool(const Match&)>;

  /// Finds the first way that passes the filter.
  Match(const Pattern& pattern, Term term, Filter filter = [](const Match&) { return true; });

  explicit operator bool() const { return holds_; }
  /// Returns the term that the whole pattern matched.
  Term root() const { return root_; }
  /// A function that needs only the root can take a `Term` in place of a `Match`.
  operator Term() const { return root_; }
  /// Returns the term that a wildcard or an operation matched, or a null term if the pattern lacks it.
  Term operator[](const Pattern& part) const;
  /// Returns the value of a number, or the one that a number wildcard matched.
  double number(const Pattern& part) const {
    return find(part) != nullptr ? find(part)->number : part->number;
  }

 private:
  struct Binding {
    Pattern pattern;
    Term term;
    double number = 0;
  };
  /// A term of a sum, or a factor or divisor of a product.
  struct Part {
    const Pattern* pattern;
    bool is_divisor = false;
  };
  /// A sum or a product without its parentheses.
  struct Chain {
    bool is_sum;
    std::vector<Part> parts;

    void append(Part part);
  };
  /// The continuation, which matches the rest of the pattern. If it fails, its caller backtracks.
  using Rest = FunctionRef<bool()>;

  const Binding* find(const Pattern& part) const;
  bool assuming(Binding binding, Rest rest);

  bool match(const Pattern& pattern, Term term, Rest rest);
  bool match_number(const Pattern& pattern, double number, DType dtype, Rest rest);
  bool match_operands(const Pattern& pattern, Term term, std::size_t first, bool swapped, Rest rest);
  bool match_chain(const Chain& chain, unsigned subset, Term term, Rest rest);
  bool match_part(Part part, Term term, bool is_divisor, Rest rest);

  Term root_;
  bool is_approximate_;
  std::vector<Binding> bindings_;
  bool holds_;
};

}  // namespace ingot::passes
