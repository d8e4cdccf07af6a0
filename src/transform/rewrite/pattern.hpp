// Patterns that are written as the formulas they stand for:
//
//   const Pattern x = any();
//   if (const Match found{x / (1 + Pattern("exp", {x * -1})), y}) use(found[x]);
//
// The terms of a sum and the factors of a product match in any order and grouping, and dividing is
// multiplying by a reciprocal. A pattern that appears twice matches one value.
#pragma once

#include "ir/graph/builder.hpp"

namespace ingot::passes {

class Pattern {
 public:
  enum class Kind : std::uint8_t { any, any_number, number, operation, sum, product, reciprocal };

  /// A splat of this number, give or take the rounding of a constant to f32.
  Pattern(double number);
  /// A result of the operator of that name.
  Pattern(std::string_view name, std::vector<Pattern> operands);
  explicit Pattern(Kind kind, std::vector<Pattern> parts = {});

  Kind kind() const { return node_->kind; }
  double number() const { return node_->number; }
  std::string_view name() const { return node_->name; }
  const std::vector<Pattern>& parts() const { return node_->parts; }

  /// Whether one is a copy of the other.
  bool is(const Pattern& other) const { return node_ == other.node_; }

 private:
  struct Node {
    Kind kind;
    std::vector<Pattern> parts;
    std::string_view name;
    double number = 0;
  };

  std::shared_ptr<const Node> node_;
};

inline Pattern any() { return Pattern(Pattern::Kind::any); }
inline Pattern any_number() { return Pattern(Pattern::Kind::any_number); }

Pattern operator+(const Pattern& left, const Pattern& right);
Pattern operator-(const Pattern& left, const Pattern& right);
Pattern operator*(const Pattern& left, const Pattern& right);
Pattern operator/(const Pattern& left, const Pattern& right);

/// One way in which a term fits a pattern. It is false if there is none.
class Match {
 public:
  Match(const Pattern& pattern, graph::Term term);

  explicit operator bool() const { return holds_; }
  /// What `any()` or an operation stood for.
  graph::Term operator[](const Pattern& part) const { return find(part)->term; }
  /// What `any_number()` stood for.
  double number(const Pattern& part) const { return find(part)->number; }

 private:
  struct Binding {
    Pattern pattern;
    graph::Term term;
    double number = 0;
  };
  /// The rest of the match. Where it fails, the caller tries its next choice.
  using Rest = FunctionRef<bool()>;

  const Binding* find(const Pattern& part) const;
  bool assuming(Binding binding, Rest rest);

  bool match(const Pattern& pattern, graph::Term term, Rest rest);
  bool match_number(const Pattern& pattern, double number, Rest rest);
  bool match_divisor(const Pattern& factor, graph::Term divisor, Rest rest);
  bool match_operands(const Pattern& pattern, graph::Term term, std::size_t first, Rest rest);
  bool match_parts(Pattern::Kind kind, const std::vector<Pattern>& parts, graph::Term term, Rest rest);

  std::vector<Binding> bindings_;
  bool holds_;
};

}  // namespace ingot::passes
