#include "frontend/onnx/ranks/cases.hpp"

#include <utility>

#include "frontend/onnx/ranks/joining.hpp"
#include "support/scoped_value.hpp"

namespace ingot::onnx {

Values CaseSplitter::branch(Term condition, FunctionRef<Values()> if_true, FunctionRef<Values()> if_false) {
  const auto selector = std::make_shared<const Selector>(Selector{condition, {0, 1}});
  return split(selector, false, [&](std::size_t number) { return number == 0 ? if_true() : if_false(); });
}

// Later nodes may need the shape of a polymorphic value as dims, so known elements are kept for each case.
Values CaseSplitter::for_each_case(const Polymorphic& value, FunctionRef<Values()> build) {
  return split(value.selector, true, [&](std::size_t /*number*/) { return build(); });
}

Values CaseSplitter::split(const std::shared_ptr<const Selector>& selector, bool keeps_values,
                           FunctionRef<Values(std::size_t)> build) {
  std::vector<Arm> arms;
  std::map<std::size_t, std::string> errors;
  Exclusions after_last_arm;
  for (const std::size_t number : selector->numbers) {
    if (excluded_.contains({selector, number})) continue;
    const ScopedValue outer_exclusions(excluded_, excluded_);
    const ScopedValue outer_origins(builder_.origins, builder_.origins);
    for (const std::size_t other : selector->numbers) {
      if (other != number) excluded_.emplace(selector, other);
    }
    try {
      Arm arm{number};
      arm.code = builder_.region({}, [&](const Terms&) {
        arm.values = mapped(build(number), [&](const Value& value) { return narrowed(value); });
        return Terms();
      });
      arms.push_back(std::move(arm));
      after_last_arm = excluded_;
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      errors.emplace(number, error.what());
    }
  }

  if (arms.empty()) throw Error(errors.begin()->second);
  for (const auto& [number, message] : errors)
    rule_out(selector, number, "these inputs take a branch that cannot be compiled: " + message);
  if (arms.size() > 1) return join_arms(symbols_, selector, std::move(arms), keeps_values);
  excluded_ = std::move(after_last_arm);
  inline_code(builder_, arms.front());
  return arms.front().values;
}

Value CaseSplitter::narrowed(Value value) const {
  auto* polymorphic = std::get_if<Polymorphic>(&value.contents);
  if (polymorphic == nullptr) return value;
  std::erase_if(polymorphic->cases,
                [&](const auto& entry) { return excluded_.contains({polymorphic->selector, entry.first}); });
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
  if (std::ranges::includes(ranks, own)) return value;
  const Polymorphic& polymorphic = *value.polymorphic();
  for (const auto& [number, known] : polymorphic.cases) {
    const std::int64_t rank = std::ssize(known.shape);
    if (!ranks.contains(rank))
      rule_out(polymorphic.selector, number, message(rank) + "; give the inputs' shapes when compiling");
  }
  // Joining the remaining cases again pads the value only to the highest of their ranks.
  return for_each_case(polymorphic, [&] { return Values{narrowed(value)}; }).front();
}

Values CaseSplitter::in_region(FunctionRef<Values()> build) {
  const ScopedValue outer_exclusions(excluded_, excluded_);
  return build();
}

void CaseSplitter::rule_out(const std::shared_ptr<const Selector>& selector, std::size_t number,
                            const std::string& message) {
  const bool is_else = selector->index.dtype() == DType::boolean && number == 1;
  ops::guard(symbols_, is_else ? selector->index : ops::bit_not(selector->is(number)), message);
  excluded_.emplace(selector, number);
}

}  // namespace ingot::onnx
