// Elaborates `if` and `match`. Every branch is type-checked, even one that is known not to run, except in a
// `static if`.
#include "frontend/language/elaborator.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::language {
namespace {

bool is_truth(const Expression& expression) {
  const auto* literal = expression.as<syntax::Literal>();
  return literal != nullptr && std::holds_alternative<bool>(literal->value);
}

}  // namespace

struct Elaborator::Matching {
  const syntax::Match& match;
  /// The closure of each shared arm (see `Arm::is_shared`), by the arm's index.
  const Values& shared;
  const Context& context;
  const Destination& tail;
};

/// Builds branches that deliver to one destination: `tail` if there is one, and otherwise a new one for the
/// site.
Value Elaborator::join(CallSite& site, const Destination* tail,
                       FunctionRef<Terms(const Destination&)> branches) {
  if (tail != nullptr) return {Delivered{branches(*tail)}};
  Type type = type_at(site);
  return receive(branches({type, layout(type)}), type);
}

Terms Elaborator::branch(Term condition, FunctionRef<Terms(bool)> side) {
  auto if_true = builder().region({}, [&](const Terms&) { return side(true); });
  auto if_false = builder().region({}, [&](const Terms&) { return side(false); });
  return ops::add_if(symbols_, condition, std::move(if_true), std::move(if_false));
}

Value Elaborator::evaluate_if(const Expression& whole, const Context& context, const Destination* tail) {
  const auto& choice = *whole.as<syntax::If>();
  const Value condition = evaluate(*choice.condition, context);
  if (condition.is_unknown()) return {};
  locating(choice.condition->place,
           [&] { solver().unify(tensor_type({DType::boolean, {}}), type_of(condition)); });
  if (choice.is_static) {
    const Tensor truth =
        locating(choice.condition->place, [&] { return known(condition, "the condition of a static if"); });
    return evaluate(truth.integers().front() != 0 ? *choice.if_true : *choice.if_false, context, tail);
  }
  CallSite& site = context.site.child(&whole);
  // The type of `&&` and `||` is given at once, so that even the first round has a value for `static if`.
  if (tail == nullptr && (is_truth(*choice.if_true) || is_truth(*choice.if_false)))
    solver().unify(type_at(site), tensor_type({DType::boolean, {}}));
  return join(site, tail, [&](const Destination& destination) {
    return branch(tensor(condition), [&](bool truth) {
      return evaluate(truth ? *choice.if_true : *choice.if_false, context, &destination)
          .as<Delivered>()
          ->terms;
    });
  });
}

Value Elaborator::evaluate_arm(const syntax::Arm& arm, const Values& named, const Context& context,
                               const Destination& tail) {
  ValueScope& scope = new_scope(&context.scope);
  for (std::size_t i = 0; i < named.size(); ++i) scope.values[arm.names[i]] = named[i];
  return evaluate(*arm.body, {scope, context.site}, &tail);
}

Value Elaborator::evaluate_match(const Expression& whole, const Context& context, const Destination* tail) {
  const auto& match = *whole.as<syntax::Match>();
  const Value subject = evaluate(*match.subject, context);
  const Values shared = mapped(match.arms, [&](const syntax::Arm& arm) -> Value {
    if (!arm.is_shared) return {};
    CallSite& site = context.site.child(&arm);
    Type type = type_at(site);
    solver().unify(type, function_type(arm.names.size()));
    const auto body = [&](const Values& named, const Destination& result) {
      return evaluate_arm(arm, named, context, result);
    };
    return {Object{closure(type, site, body).value(), solved(type)}};
  });
  return join(context.site.child(&whole), tail, [&](const Destination& destination) {
    return follow({match, shared, context, destination}, match.decision, {subject});
  });
}

/// Builds the code of a decision tree, given the values in its slots.
Terms Elaborator::follow(const Matching& matching, const Decision& decision, const Values& slots) {
  const auto level = session_.budget.descend();
  const Destination& tail = matching.tail;
  if (decision.test == nullptr) {
    const syntax::Arm& arm = matching.match.arms[decision.arm];
    const Values named = mapped(decision.named_slots, [&](std::size_t slot) { return slots[slot]; });
    CallSite& site = matching.context.site.child(&decision);
    return deliver(arm.is_shared ? apply(matching.shared[decision.arm], {named, site, &tail})
                                 : evaluate_arm(arm, named, matching.context, tail),
                   tail, site);
  }

  const Pattern& test = *decision.test;
  const Value& subject = slots[decision.slot];
  if (subject.is_unknown()) return placeholders(tail.layout);
  const auto go_on = [&](std::size_t outcome, const Values& parts) {
    return follow(matching, decision.outcomes[outcome], joined(slots, parts));
  };
  if (test.kind == Pattern::Kind::tuple)
    return go_on(0, locating(test.binder.place, [&] { return items_of(subject, test.parts.size()); }));

  if (test.kind == Pattern::Kind::constructor) {
    const TypeDeclaration& declaration = *test.variant->owner;
    locating(test.binder.place, [&] { solver().unify(data_type(declaration), type_of(subject)); });
    const Object& object = *subject.as<Object>();
    return ops::match(symbols_, handle(object), [&](std::size_t number, const Terms& fields) {
      Values parts;
      for (Type field : fields_of(declaration.variants[number], object.type))
        parts.push_back(load(fields[parts.size()], field));
      return go_on(number, parts);
    });
  }

  const Term is_equal = locating(test.binder.place, [&] {
    if (test.kind == Pattern::Kind::boolean) {
      solver().unify(tensor_type({DType::boolean, {}}), type_of(subject));
      return test.number != 0 ? tensor(subject) : ops::bit_not(tensor(subject));
    }
    const Term scalar = subject.is_tensor() ? tensor(subject) : Term();
    if (!scalar || scalar.rank() != 0 || !is_integer(scalar.dtype()))
      fail("expected an integer, but found {}", describe(subject));
    return ops::equal(scalar, number({Integer{test.number}}, scalar.dtype()));
  });
  return branch(is_equal, [&](bool truth) { return go_on(truth ? 0 : 1, {}); });
}

}  // namespace ingot::language
