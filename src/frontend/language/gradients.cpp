// The built-in `grad`. `grad(f)` takes the arguments of `f`, and returns a tuple of the result of `f` and its
// gradient for each argument.
#include "frontend/language/arguments.hpp"
#include "ir/ops/elementwise.hpp"
#include "transform/gradient/differentiate.hpp"

namespace ingot::language {
namespace {

void flatten(Elaborator& elaborator, const Value& value, Terms& flat) {
  const auto level = elaborator.session().budget.descend();
  if (value.is_unknown()) throw Abandoned();
  if (const auto* tuple = value.as<Tuple>()) {
    for (const Value& item : *tuple->items) flatten(elaborator, item, flat);
    return;
  }
  if (!value.is_tensor() || !is_float(flat.emplace_back(elaborator.tensor(value, DType::f32)).dtype()))
    fail("grad takes tensors of floats and tuples of them, and not {}; let the function capture that",
         elaborator.describe(value));
}

/// Undoes `flatten`: returns values with the tuple structure of `form`, whose tensors are read from `next`.
Values regroup(Elaborator& elaborator, const Values& form, Terms::const_iterator& next) {
  return mapped(form, [&](const Value& value) {
    const auto* tuple = value.as<Tuple>();
    return tuple != nullptr ? elaborator.tuple(regroup(elaborator, *tuple->items, next), tuple->labels)
                            : value_of(*next++);
  });
}

Value differentiate(Elaborator& elaborator, const Value& function, const Invocation& call) {
  Terms variables;
  std::optional<ValueType> result_type;
  const auto body = [&](const Terms& given) -> Terms {
    auto next = given.begin();
    const Value result = elaborator.apply(function, {regroup(elaborator, call.arguments, next), call.site});
    if (result.is_unknown()) throw Abandoned();
    const Term scalar = result.is_tensor() ? elaborator.tensor(result, given.front().dtype()) : Term();
    if (!scalar || scalar.rank() != 0 || !is_float(scalar.dtype()))
      fail("grad needs a function that gives a float scalar, and not {}", elaborator.describe(result));
    result_type = scalar.type();
    if (elaborator.solver().has_progressed()) throw Abandoned();
    return {scalar};
  };

  Terms results;
  try {
    for (const Value& argument : call.arguments) flatten(elaborator, argument, variables);
    if (variables.empty()) fail("grad needs a function that takes a tensor");
    results = gradient::differentiate(elaborator.symbols(), variables, body);
  } catch (const Abandoned&) {
    if (!result_type) return {};
    // This round is not the last, so only the types matter.
    results = joined({ops::scalar_of(elaborator.builder(), 0, result_type->dtype)}, variables);
  }
  auto next = results.cbegin() + 1;
  return elaborator.tuple(joined({value_of(results.front())}, regroup(elaborator, call.arguments, next)));
}

}  // namespace

Value grad(Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  const Value function = arguments.take("function");
  Type type = function.as<Object>() != nullptr || function.as<const Callable*>() != nullptr
                  ? elaborator.type_of(function)
                  : nullptr;
  if (type == nullptr || type->kind != TypeNode::Kind::function)
    fail("expected a function, but found {}", elaborator.describe(function));
  return elaborator.callable(
      {"the gradient", type->parts.size() - 1, [&elaborator, function](const Invocation& call) {
         return differentiate(elaborator, function, call);
       }});
}

}  // namespace ingot::language
