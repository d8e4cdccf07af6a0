#include "transform/rewrite/pattern.hpp"

#include <cmath>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"

namespace ingot::passes {
namespace {

using graph::Term;

Pattern flattened(Pattern::Kind kind, const Pattern& left, const Pattern& right) {
  const auto parts = [&](const Pattern& side) {
    return side.kind() == kind ? side.parts() : std::vector{side};
  };
  return Pattern(kind, joined(parts(left), parts(right)));
}

bool is_number(const Pattern& pattern) {
  return pattern.kind() == Pattern::Kind::number || pattern.kind() == Pattern::Kind::any_number;
}

}  // namespace

Pattern::Pattern(double number)
    : node_(std::make_shared<Node>(Node{Pattern::Kind::number, {}, {}, number})) {}
Pattern::Pattern(std::string_view name, std::vector<Pattern> operands)
    : node_(std::make_shared<Node>(Node{Pattern::Kind::operation, std::move(operands), name})) {}
Pattern::Pattern(Pattern::Kind kind, std::vector<Pattern> parts)
    : node_(std::make_shared<Node>(Node{kind, std::move(parts)})) {}

Pattern operator+(const Pattern& left, const Pattern& right) {
  return flattened(Pattern::Kind::sum, left, right);
}
Pattern operator-(const Pattern& left, const Pattern& right) { return {ops::subtract.name, {left, right}}; }
Pattern operator*(const Pattern& left, const Pattern& right) {
  return flattened(Pattern::Kind::product, left, right);
}
Pattern operator/(const Pattern& left, const Pattern& right) {
  return left * (right.kind() == Pattern::Kind::number ? Pattern(1 / right.number())
                                                       : Pattern(Pattern::Kind::reciprocal, {right}));
}

Match::Match(const Pattern& pattern, Term term) : holds_(match(pattern, term, [] { return true; })) {}

const Match::Binding* Match::find(const Pattern& part) const {
  const auto found =
      std::ranges::find_if(bindings_, [&](const Binding& binding) { return binding.pattern.is(part); });
  return found != bindings_.end() ? &*found : nullptr;
}

bool Match::assuming(Binding binding, Rest rest) {
  bindings_.push_back(std::move(binding));
  if (rest()) return true;
  bindings_.pop_back();
  return false;
}

bool Match::match(const Pattern& pattern, Term term, Rest rest) {
  if (is_number(pattern)) {
    const auto number = ops::splat_value(term);
    return number && match_number(pattern, *number, rest);
  }
  if (const Binding* known = find(pattern)) return known->term.value() == term.value() && rest();
  return assuming({pattern, term}, [&] {
    const graph::Node* node = term.value()->producer();
    switch (pattern.kind()) {
      case Pattern::Kind::operation:
        return node != nullptr && node->op()->name() == pattern.name() &&
               match_operands(pattern, term, 0, rest);
      case Pattern::Kind::sum:
      case Pattern::Kind::product: return match_parts(pattern.kind(), pattern.parts(), term, rest);
      case Pattern::Kind::reciprocal:
        return ops::divide.made(term) && ops::splat_value(term.operand(0)) == 1 &&
               match_divisor(pattern, term.operand(1), rest);
      default: return rest();
    }
  });
}

bool Match::match_number(const Pattern& pattern, double number, Rest rest) {
  constexpr double tolerance = 1e-6;
  const Binding* known = find(pattern);
  if (pattern.kind() == Pattern::Kind::any_number && known == nullptr)
    return assuming({pattern, {}, number}, rest);
  const double wanted = known != nullptr ? known->number : pattern.number();
  return std::abs(number - wanted) <= tolerance * std::abs(wanted) && rest();
}

bool Match::match_divisor(const Pattern& factor, Term divisor, Rest rest) {
  if (factor.kind() == Pattern::Kind::reciprocal) return match(factor.parts().front(), divisor, rest);
  const auto number = ops::splat_value(divisor);
  return is_number(factor) && number && match_number(factor, 1 / *number, rest);
}

bool Match::match_operands(const Pattern& pattern, Term term, std::size_t first, Rest rest) {
  if (first == pattern.parts().size()) return rest();
  return match(pattern.parts()[first], term.operand(first),
               [&] { return match_operands(pattern, term, first + 1, rest); });
}

/// Tries each way of dealing the parts to the two operands.
bool Match::match_parts(Pattern::Kind kind, const std::vector<Pattern>& parts, Term term, Rest rest) {
  if (parts.size() == 1) return match(parts.front(), term, rest);
  const bool divides = kind == Pattern::Kind::product && ops::divide.made(term);
  if (!divides && !(kind == Pattern::Kind::sum ? ops::add : ops::multiply).made(term)) return false;

  for (unsigned deal = 1; deal + 1 < 1U << parts.size(); ++deal) {
    std::array<std::vector<Pattern>, 2> hands;
    for (std::size_t i = 0; i < parts.size(); ++i) hands[(deal >> i) & 1].push_back(parts[i]);
    const auto match_left = [&] { return match_parts(kind, hands[0], term.operand(0), rest); };
    if (divides ? hands[1].size() == 1 && match_divisor(hands[1].front(), term.operand(1), match_left)
                : match_parts(kind, hands[1], term.operand(1), match_left))
      return true;
  }
  return false;
}

}  // namespace ingot::passes
