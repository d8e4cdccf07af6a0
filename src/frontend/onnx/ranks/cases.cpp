#include "frontend/onnx/ranks/cases.hpp"

#include <utility>

#include "frontend/onnx/ranks/joining.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {

Values CaseSplitter::branch(Term condition, FunctionRef<Values()> if_true, FunctionRef<Values()> if_false) {
  const auto selector =
      std::make_shared<const Selector>(Selector{condition, 2, is_likely(condition) ? 0U : 1U});
  return split(selector, false, [&](std::size_t number) { return number == 0 ? if_true() : if_false(); });
}

// The shape of a polymorphic value is needed as dims by what follows, so its elements stay known in each
// case.
Values CaseSplitter::for_each_case(const Polymorphic& value, FunctionRef<Values()> build) {
  return split(value.selector, true, [&](std::size_t /*number*/) { return build(); });
}

Values CaseSplitter::split(const std::shared_ptr<const Selector>& selector, bool keeps_values,
                           FunctionRef<Values(std::size_t)> build) {
  const Exclusions outer = excluded_;
  const graph::Origins origins = builder_.origins;
  std::vector<Side> sides;
  std::map<std::size_t, std::string> faults;
  Exclusions after_last_side;
  for (std::size_t number = 0; number < selector->count; ++number) {
    if (is_excluded(selector, number)) continue;
    for (std::size_t other = 0; other < selector->count; ++other) {
      if (other != number) excluded_.emplace(selector, other);
    }
    try {
      Side side{number};
      side.code = builder_.region({}, [&](const Terms&) {
        side.values = mapped(build(number), [&](const Value& value) { return narrowed(value); });
        return Terms();
      });
      sides.push_back(std::move(side));
      after_last_side = excluded_;
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      faults.emplace(number, error.what());
    }
    excluded_ = outer;
    builder_.origins = origins;
  }

  if (sides.empty()) throw Error(faults.begin()->second);
  for (const auto& [number, fault] : faults)
    rule_out(selector, number, "these inputs take a branch that cannot be compiled: " + fault);
  if (sides.size() > 1) return join_sides(symbols_, selector, std::move(sides), keeps_values);
  excluded_ = std::move(after_last_side);
  inline_code(builder_, sides.front());
  return sides.front().values;
}

Value CaseSplitter::narrowed(Value value) const {
  auto* polymorphic = std::get_if<Polymorphic>(&value.contents);
  if (polymorphic == nullptr) return value;
  std::erase_if(polymorphic->cases,
                [&](const auto& entry) { return is_excluded(polymorphic->selector, entry.first); });
  invariant(!polymorphic->cases.empty(), "every case of a value is ruled out");
  const Case first = polymorphic->cases.begin()->second;
  if (std::ranges::any_of(polymorphic->cases, [&](const auto& entry) { return entry.second != first; }))
    return value;
  const Term padded = polymorphic->padded;
  value.contents = first.values ? ops::dims(builder_, {padded.dtype(), first.shape}, *first.values)
                                : ops::reshape(padded, first.shape);
  return value;
}

Value CaseSplitter::with_one_rank(const Value& value, std::optional<std::int64_t> rank,
                                  std::string_view subject) {
  Value result = narrowed(value);
  if (result.polymorphic() == nullptr) return result;
  const auto [padded, selector, cases] = *result.polymorphic();
  const auto rank_of = [](const auto& entry) { return std::ssize(entry.second.shape); };
  if (std::ranges::none_of(cases, [&](const auto& entry) { return rank_of(entry) == rank; }))
    rank = rank_of(cases.contains(selector->likely) ? *cases.find(selector->likely) : *cases.begin());
  for (const auto& entry : cases) {
    if (rank_of(entry) == *rank) continue;
    rule_out(
        selector, entry.first,
        fmt::format("{} has rank {} for these inputs, but is compiled with rank {}; give their shapes when "
                    "compiling",
                    subject, rank_of(entry), *rank));
  }
  result = narrowed(result);
  if (result.polymorphic() != nullptr) result.contents = at_rank(padded, *rank);
  return result;
}

Values CaseSplitter::in_region(FunctionRef<Values()> build) {
  const Exclusions outer = excluded_;
  Values values = build();
  excluded_ = outer;
  return values;
}

bool CaseSplitter::is_excluded(const std::shared_ptr<const Selector>& selector, std::size_t number) const {
  const auto [first, last] = excluded_.equal_range(selector);
  return std::any_of(first, last, [&](const auto& entry) { return entry.second == number; });
}

void CaseSplitter::rule_out(const std::shared_ptr<const Selector>& selector, std::size_t number,
                            const std::string& fault) {
  const bool is_else = selector->index.dtype() == DType::boolean && number == 1;
  ops::guard(symbols_, is_else ? selector->index : ops::bit_not(selector->is(number)), fault);
  excluded_.emplace(selector, number);
}

bool CaseSplitter::is_likely(Term condition) const try {
  const auto intended = [&](const Atom& symbol) {
    const auto found = intended_dims.find(symbol.name);
    return found != intended_dims.end() ? std::optional<Dim>(found->second) : std::nullopt;
  };
  const auto value = interpreter::evaluate_constant(
      condition.value(), [&](const Dim& dim) -> Dim { return estimate(substitute(dim, intended)); });
  return !value || value->integers().front() != 0;
} catch (const InternalError&) {
  throw;
} catch (const Error&) {
  return true;  // typical dims need not suit the model
}

}  // namespace ingot::onnx
