#include "frontend/onnx/ranks/cases.hpp"

#include <utility>

#include "frontend/onnx/ranks/joining.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {

Values CaseSplitter::branch(Term condition, FunctionRef<Values()> if_true, FunctionRef<Values()> if_false) {
  const auto selector = std::make_shared<const Selector>(Selector{condition, {0, 1}});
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
  for (const std::size_t number : selector->numbers) {
    if (is_excluded(selector, number)) continue;
    for (const std::size_t other : selector->numbers) {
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

Value CaseSplitter::with_ranks(const Value& value, const Ranks& ranks, std::string_view subject) {
  const auto message = [&](std::int64_t rank) {
    return fmt::format("{} has rank {}, but is compiled for {}", subject, rank,
                       join(mapped(ranks, [](std::int64_t own) { return fmt::format("rank {}", own); })));
  };
  const Ranks own = form_of(value).ranks;
  if (!own.empty() && std::ranges::find_first_of(own, ranks) == own.end()) throw Error(message(*own.begin()));
  if (const Polymorphic* polymorphic = value.polymorphic()) {
    for (const auto& [number, known] : polymorphic->cases) {
      const std::int64_t rank = std::ssize(known.shape);
      if (!ranks.contains(rank))
        rule_out(polymorphic->selector, number, message(rank) + "; give the inputs' shapes when compiling");
    }
  }
  return narrowed(value);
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

}  // namespace ingot::onnx
