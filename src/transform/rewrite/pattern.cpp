// The matcher is a backtracking search in continuation-passing style. An approximate pattern is matched
// modulo associativity and commutativity (AC matching): a product such as `0.5 * x * erf(x)` is flattened to
// its three factors, and each way to divide them between the operands of a `multiply` is tried in turn.
#include "transform/rewrite/pattern.hpp"

#include <bit>
#include <cmath>

#include "ir/ops/generators.hpp"

namespace ingot::passes {
namespace {

bool is_product(std::string_view name) { return name == ops::multiply.name || name == ops::divide.name; }

bool commutes(std::string_view name) {
  return name == ops::add.name || name == ops::multiply.name || name == ops::bit_and.name;
}

}  // namespace

bool Pattern::admits(const graph::Operator& op) const {
  if (node_->kind != Kind::operation) return true;
  if (node_->is_member != nullptr) return node_->is_member(op);
  return op.name() == node_->name ||
         (node_->is_approximate && is_product(op.name()) && is_product(node_->name));
}

bool operator==(const Pattern& left, const Pattern& right) {
  return left->name == right->name && left->number == right->number && left->operands == right->operands;
}

Pattern approximately(const Pattern& pattern) {
  Pattern::Node root = *pattern.operator->();
  root.is_approximate = true;
  return Pattern(std::move(root));
}

bool nearly_equal(double number, double wanted, DType dtype) {
  return std::abs(number - wanted) <= (dtype == DType::f64 ? 2e-15 : 1e-6) * std::abs(wanted);
}

Match::Match(const Pattern& pattern, Term term, Filter filter)
    : root_(term),
      is_approximate_(pattern->is_approximate),
      holds_(match(pattern, term, [&] { return filter(*this); })) {}

Term Match::operator[](const Pattern& part) const {
  const Binding* binding = find(part);
  return binding != nullptr ? binding->term : Term();
}

void Match::Chain::append(Part part) {
  const Pattern& pattern = *part.pattern;
  if (part.is_divisor || !(is_sum ? pattern->name == ops::add.name : is_product(pattern->name)))
    return parts.push_back(part);
  append({&pattern->operands.front()});
  append({&pattern->operands.back(), pattern->name == ops::divide.name});
}

const Match::Binding* Match::find(const Pattern& part) const {
  const auto found = std::ranges::find(bindings_, part, &Binding::pattern);
  return found != bindings_.end() ? &*found : nullptr;
}

bool Match::assuming(Binding binding, Rest rest) {
  bindings_.push_back(std::move(binding));
  if (rest()) return true;
  bindings_.pop_back();
  return false;
}

bool Match::match(const Pattern& pattern, Term term, Rest rest) {
  if (pattern.is_number()) return match_part({&pattern}, term, false, rest);
  if (const Binding* known = find(pattern)) return known->term.value() == term.value() && rest();
  return assuming({pattern, term}, [&] {
    if (pattern->kind == Pattern::Kind::wildcard) return rest();
    if (is_approximate_ && (pattern->name == ops::add.name || is_product(pattern->name))) {
      Chain chain{pattern->name == ops::add.name};
      chain.append({&pattern});
      return match_chain(chain, (1U << chain.parts.size()) - 1, term, rest);
    }
    const graph::Node* node = term.value()->producer();
    if (node == nullptr || !pattern.admits(*node->op()) || node->operands().size() < pattern->operands.size())
      return false;
    return match_operands(pattern, term, 0, false, rest) ||
           (commutes(pattern->name) && match_operands(pattern, term, 0, true, rest));
  });
}

bool Match::match_number(const Pattern& pattern, double number, DType dtype, Rest rest) {
  if (pattern->kind == Pattern::Kind::number_wildcard && find(pattern) == nullptr)
    return assuming({pattern, {}, number}, rest);
  const double wanted = this->number(pattern);
  const bool agrees = is_approximate_ ? nearly_equal(number, wanted, dtype)
                                      : number == wanted && std::signbit(number) == std::signbit(wanted);
  return agrees && rest();
}

/// Matches the operands from `first` on. `swapped` exchanges the two operands of a commutative operator.
bool Match::match_operands(const Pattern& pattern, Term term, std::size_t first, bool swapped, Rest rest) {
  if (first == pattern->operands.size()) return rest();
  return match(pattern->operands[first], term.operand(swapped ? 1 - first : first),
               [&] { return match_operands(pattern, term, first + 1, swapped, rest); });
}

/// Matches the sum or product of those parts of the chain whose bits are set in `subset`.
bool Match::match_chain(const Chain& chain, unsigned subset, Term term, Rest rest) {
  const auto only_part = [&](unsigned bit) { return chain.parts[std::countr_zero(bit)]; };
  if (std::has_single_bit(subset)) return match_part(only_part(subset), term, false, rest);
  const bool divides = !chain.is_sum && ops::divide.made(term);
  if (!divides && !(chain.is_sum ? ops::add : ops::multiply).made(term)) return false;

  for (unsigned right = 1; right < subset; ++right) {
    if ((right & ~subset) != 0) continue;
    const auto match_left = [&] { return match_chain(chain, subset & ~right, term.operand(0), rest); };
    if (divides
            ? std::has_single_bit(right) && match_part(only_part(right), term.operand(1), true, match_left)
            : match_chain(chain, right, term.operand(1), match_left))
      return true;
  }
  return false;
}

/// Matches one part with a term, which the program divides by if `is_divisor` is set. A divisor in the
/// pattern also matches a factor that is its reciprocal.
bool Match::match_part(Part part, Term term, bool is_divisor, Rest rest) {
  if (part.pattern->is_number()) {
    const auto number = ops::splat_value(term);
    return number && match_number(*part.pattern, part.is_divisor == is_divisor ? *number : 1 / *number,
                                  term.dtype(), rest);
  }
  if (part.is_divisor == is_divisor) return match(*part.pattern, term, rest);
  return part.is_divisor && ops::divide.made(term) && ops::splat_value(term.operand(0)) == 1 &&
         match(*part.pattern, term.operand(1), rest);
}

}  // namespace ingot::passes
