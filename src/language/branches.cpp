// `if` and `match`. Every branch is checked, even one that is known not to run.
#include "language/elaborator.hpp"
#include "ops/elementwise.hpp"
#include "ops/objects.hpp"

namespace ingot::language {

/// Branches that end a region have its destination. Any others get one of their own.
Value Elaborator::join(Site& site, const Destination* tail, FunctionRef<Terms(const Destination&)> branches) {
  if (tail != nullptr) return {Delivered{branches(*tail)}};
  Type type = type_at(site);
  return receive(branches({type, layout(type)}), type);
}

Terms Elaborator::branch(Term condition, FunctionRef<Terms(bool)> side) {
  graph::Regions regions;
  for (const bool truth : {true, false})
    regions.push_back(builder().region({}, [&](const Terms&) { return side(truth); }));
  ops::If op;
  ops::join_branches({regions[0].get(), regions[1].get()},
                     [&] { return op.joins.emplace_back(symbols_.next()); });
  return builder().terms(
      builder().insert(std::make_shared<ops::If>(op), {condition}, std::move(regions)).results());
}

Value Elaborator::evaluate_if(const Expression& whole, const Context& context, const Destination* tail) {
  const auto& choice = *whole.as<syntax::If>();
  const Value condition = evaluate(*choice.condition, context);
  if (condition.is_unknown()) return {};
  blaming(choice.condition->place,
          [&] { solver().unify(tensor_type({DType::boolean, {}}), type_of(condition)); });
  return join(context.site.child(&whole), tail, [&](const Destination& destination) {
    return branch(tensor(condition), [&](bool truth) {
      return evaluate(truth ? *choice.if_true : *choice.if_false, context, &destination)
          .as<Delivered>()
          ->terms;
    });
  });
}

Value Elaborator::evaluate_match(const Expression& whole, const Context& context, const Destination* tail) {
  const auto& match = *whole.as<syntax::Match>();
  const Value subject = evaluate(*match.subject, context);
  return join(context.site.child(&whole), tail, [&](const Destination& destination) {
    return follow(match, match.decision, {subject}, context, destination);
  });
}

Terms Elaborator::follow(const syntax::Match& match, const Decision& decision, const Values& slots,
                         const Context& context, const Destination& tail) {
  const auto level = session_.budget.descend();
  if (decision.test == nullptr) {
    Scope& scope = new_scope(&context.scope);
    for (const auto& [binder, slot] : decision.bindings) scope.values[binder] = slots[slot];
    return evaluate(*match.arms[decision.arm].body, {scope, context.site}, &tail).as<Delivered>()->terms;
  }

  const Pattern& test = *decision.test;
  const Value& subject = slots[decision.slot];
  if (subject.is_unknown()) return placeholders(tail.layout);
  const auto go_on = [&](std::size_t outcome, const Values& parts) {
    return follow(match, decision.outcomes[outcome], joined(slots, parts), context, tail);
  };
  if (test.kind == Pattern::Kind::tuple)
    return go_on(0, blaming(test.binder.place, [&] { return items_of(subject, test.parts.size()); }));

  if (test.kind == Pattern::Kind::constructor) {
    const TypeDeclaration& declaration = *test.variant->owner;
    blaming(test.binder.place, [&] { solver().unify(data_type(declaration), type_of(subject)); });
    const Object& object = *subject.as<Object>();
    return ops::match(symbols_, handle(object), [&](std::size_t number, const Terms& fields) {
      Values parts;
      for (Type field : fields_of(declaration.variants[number], object.type))
        parts.push_back(load(fields[parts.size()], field));
      return go_on(number, parts);
    });
  }

  const Term is_equal = blaming(test.binder.place, [&] {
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
