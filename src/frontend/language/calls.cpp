// Elaborates calls. A call of a function that is known at compile time takes one of three forms:
// - Most calls are inlined.
// - A recursive group becomes closures at the call that enters it. They capture the arguments that recursive
//   calls pass on unchanged (the static argument transformation), so weights stay constants and function
//   arguments stay known.
// - A large function becomes one closure for each signature (monomorphization), so that nested calls do not
//   grow the program exponentially.
#include "frontend/language/elaborator.hpp"
#include "ir/ops/objects.hpp"
#include "support/scoped_value.hpp"

namespace ingot::language {
namespace {

using Kind = TypeNode::Kind;

constexpr std::int64_t steps_of_a_large_function = 10'000;

void expect_arguments(const std::string& function, std::size_t arity, const Invocation& call) {
  if (call.arguments.size() != arity)
    fail("{} takes {}, not {}", function, counted(arity, "argument"), call.arguments.size());
  for (const std::string& label : call.labels) {
    if (!label.empty()) fail("only built-in functions take named arguments, such as {}", spell_name(label));
  }
}

/// Returns a text that identifies a compile-time constant in any block, or nothing for any other value.
std::optional<std::string> spell_constant(const Value& value) {
  if (const auto* integer = value.as<Integer>(); integer != nullptr && integer->value.is_constant())
    return to_string(integer->value);
  if (const auto* real = value.as<Real>()) return fmt::format("{:a}", real->value);
  if (const auto* text = value.as<Text>()) return quote(*text);
  if (const auto* dtype = value.as<DType>()) return to_string(*dtype);
  if (value.as<RowValue>() == nullptr) return std::nullopt;
  std::string text = "[";
  for (const Value& item : *value.as<RowValue>()->items) {
    const auto spelled = item.as<RowValue>() == nullptr ? spell_constant(item) : std::nullopt;
    if (!spelled) return std::nullopt;
    text += *spelled + ",";
  }
  return text + "]";
}

}  // namespace

Value Elaborator::callable(Callable function) { return {&callables_.emplace_back(std::move(function))}; }

Type Elaborator::function_type(std::size_t arity) {
  TypeNode type{Kind::function};
  for (std::size_t i = 0; i <= arity; ++i) type.parts.push_back(solver().make());
  return solver().make(std::move(type));
}

Value Elaborator::function_value(const Function& function, const ValueScope& scope) {
  return callable({function.binder.name.empty() ? "the function" : function.binder.name,
                   function.parameters.size(), [this, &function, &scope](const Invocation& call) {
                     return function.group ? call_recursive(function, scope, call)
                                           : call_plain(function, scope, call);
                   }});
}

Value Elaborator::apply(const Value& function, const Invocation& call) {
  const auto level = session_.budget.descend();
  if (function.is_unknown()) return {};
  if (const auto* known = function.as<const Callable*>()) {
    if (!(*known)->is_builtin) expect_arguments((*known)->name, (*known)->arity, call);
    return (*known)->apply(call);
  }
  const auto* object = function.as<Object>();
  if (object == nullptr || object->type->kind != Kind::function)
    fail("expected a function, but found {}", describe(function));
  expect_arguments(describe(function), object->type->parts.size() - 1, call);
  return call_object(*object, call);
}

Value Elaborator::construct(const Variant& variant, const Values& fields, CallSite& site) {
  CallSite& own = site.child(&variant);
  Type type = type_at(own);
  solver().unify(type, data_type(*variant.owner));
  Terms terms;
  for (Type field : fields_of(variant, type))
    terms.push_back(store(fields[terms.size()], field, own.child(nullptr, terms.size())));
  const ValueType made = stored(type);
  terms = fit(terms, constructors_of(made)[&variant - variant.owner->variants.data()].fields);
  return {Object{ops::construct(builder(), made, variant.name, terms).value(), solved(type)}};
}

/// Elaborates a function's body inline, on the call's arguments.
Value Elaborator::enter(const Function& function, const ValueScope& outer, const Invocation& call) {
  session_.entered.insert(&function);
  ValueScope& scope = new_scope(&outer);
  const Values arguments = ascribe_arguments(function, call.arguments, scope);
  for (std::size_t i = 0; i < arguments.size(); ++i)
    bind(function.parameters[i].pattern, arguments[i], scope);
  const Context context{scope, call.site.child(&function)};
  if (call.tail == nullptr || !call.tail->is_result) {
    const Value result = evaluate(*function.body, context);
    const auto* block = function.body->as<syntax::Block>();
    return locating((block != nullptr ? block->result : function.body)->place,
                    [&] { return ascribe(result, function.result, scope); });
  }
  Destination tail = *call.tail;
  if (function.result.kind != Annotation::Kind::anything) {
    solver().unify(tail.type, instantiate(function.result, scope));
    tail.annotations.emplace(tail.annotations.begin(), &function.result, &scope);
  }
  return evaluate(*function.body, context, &tail);
}

Terms Elaborator::function_body(Type type, const ValueType& signature, const Terms& arguments, CallSite& site,
                                Body body) {
  const std::vector<Type> parts = solved(type)->parts;
  TypeNode parameters{
      .kind = Kind::tuple, .parts = part(parts, 0, parts.size() - 1), .labels = Labels(parts.size() - 1)};
  const Value given = receive(arguments, solver().make(std::move(parameters)));
  const Destination tail{parts.back(), signature.object->results, true};
  return deliver(body(*given.as<Tuple>()->items, tail), tail, site.child(&session_));
}

Term Elaborator::closure(Type type, CallSite& site, Body body) {
  const ValueType signature = stored(type);
  return ops::closure(symbols_, builder(), signature, [&](const Terms& arguments) {
    return function_body(type, signature, arguments, site, body);
  });
}

Value Elaborator::call_object(const Object& function, const Invocation& call) {
  const std::vector<Type>& parts = solved(function.type)->parts;
  Terms arguments;
  for (std::size_t i = 0; i < call.arguments.size(); ++i)
    arguments = joined(std::move(arguments), pass(call.arguments[i], parts[i], call.site.child(nullptr, i)));
  const Term callee = handle(function);
  const Terms results = ops::call(symbols_, callee, fit(arguments, callee.type().object->parameters));
  if (call.tail == nullptr || !call.tail->is_result) return receive(results, parts.back());

  // No node may follow a tail call, so the dims are checked where the enclosing function is called.
  const Value result = receive(results, parts.back(), false);
  solver().unify(call.tail->type, solver().loosened(parts.back()));
  return {Delivered{fit(lower(result, call.tail->type, call.site), call.tail->layout)}};
}

/// Calls the closure of a member of a recursive group, with only the arguments that are not fixed.
Value Elaborator::call_member(const Function& member, const Object& closure, const ValueScope& outer,
                              const Invocation& call) {
  ValueScope& scope = new_scope(&outer);
  const Values arguments = ascribe_arguments(member, call.arguments, scope);
  Values varying;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (!member.parameters[i].is_fixed) varying.push_back(arguments[i]);
  }
  const Value result = call_object(closure, {varying, call.site, call.tail});
  return result.as<Delivered>() != nullptr ? result : ascribe(result, member.result, scope);
}

Value Elaborator::call_recursive(const Function& function, const ValueScope& outer, const Invocation& call) {
  // The called function comes first, so that one round propagates its arguments' types to the other members.
  std::vector<const Function*> group = *function.group;
  std::ranges::rotate(group, std::ranges::find(group, &function));
  CallSite& site = call.site.child(function.group.get());
  const std::vector<Type> types = mapped(group, [&](const Function* member) {
    Type type = type_at(site.child(member));
    const std::size_t varying = std::ranges::count(member->parameters, false, &Parameter::is_fixed);
    solver().unify(type, function_type(varying));
    return solved(type);
  });

  ValueScope& entry = new_scope(&outer);
  const Values arguments = ascribe_arguments(function, call.arguments, entry);
  std::unordered_map<std::string, Value> fixed;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Parameter& parameter = function.parameters[i];
    if (parameter.is_fixed) {
      fixed[parameter.pattern.binder.name] = call.arguments[i];
      continue;
    }
    Type type = types.front()->parts[i - fixed.size()];
    solver().unify(type, solver().loosened(instantiate(parameter.annotation, entry)));
    solver().unify(type, type_of(arguments[i]));
  }

  const Layout signatures = mapped(types, [&](Type type) { return stored(type); });
  const auto define_member = [&](std::size_t number, const Terms& selves, const Terms& given) {
    ValueScope& scope = new_scope(&outer);
    for (std::size_t i = 0; i < group.size(); ++i) {
      const Function& member = *group[i];
      scope.values[&member.binder] =
          callable({member.binder.name, member.parameters.size(),
                    [this, &member, &outer, self = Object{selves[i].value(), types[i]}](
                        const Invocation& inner) { return call_member(member, self, outer, inner); }});
    }
    const Function& member = *group[number];
    CallSite& own = site.child(&member);
    return function_body(types[number], signatures[number], given, own,
                         [&](const Values& varying, const Destination& tail) {
                           auto next = varying.begin();
                           const Values all = mapped(member.parameters, [&](const Parameter& parameter) {
                             return parameter.is_fixed ? fixed.at(parameter.pattern.binder.name) : *next++;
                           });
                           return enter(member, scope, {all, own, &tail});
                         });
  };
  const Term closure = ops::recursive_closures(symbols_, builder(), signatures, define_member).front();
  return call_member(function, {closure.value(), types.front()}, outer, call);
}

Value Elaborator::call_plain(const Function& function, const ValueScope& outer, const Invocation& call) {
  if (large_.contains(&function)) {
    if (const auto result = call_shared(function, call)) return *result;
  }
  const std::int64_t before = session_.budget.steps();
  const std::int64_t stagings = stagings_;
  Value result = enter(function, outer, call);
  if (&outer == &globals_ && stagings_ == stagings &&
      session_.budget.steps() - before > steps_of_a_large_function)
    large_.insert(&function);
  return result;
}

/// Calls the function's shared specialization for these arguments. Returns nothing unless all types are
/// definite, since two callers might solve an open type differently.
std::optional<Value> Elaborator::call_shared(const Function& function, const Invocation& call) {
  std::string signature;
  Values varying;
  std::vector<Type> parameters;
  for (const Value& argument : call.arguments) {
    if (const auto constant = spell_constant(argument)) {
      signature += *constant + ";";
      continue;
    }
    Type type = type_of(varying.emplace_back(argument));
    if (!solver().is_definite(type)) return std::nullopt;
    signature += solver().spell(parameters.emplace_back(type)) + ";";
  }

  CallSite& site = session_.instances[{&function, signature}];
  Type type = type_at(site);
  solver().unify(type,
                 solver().make({.kind = Kind::function, .parts = joined(parameters, {solver().make()})}));
  if (!shared_.contains(&site)) {
    // The closure goes into the outermost block, where it precedes the nodes whose regions are being built.
    graph::Builder outermost(*function_.body);
    const ScopedValue redirected(builder_, &outermost);
    const auto body = [&](const Values& given, const Destination& tail) {
      auto next = given.begin();
      const Values all = mapped(call.arguments, [&](const Value& argument) {
        return spell_constant(argument) ? argument : *next++;
      });
      return enter(function, globals_, {all, site, &tail});
    };
    shared_[&site] = closure(type, site, body).value();
  }
  if (!solver().is_definite(type)) return std::nullopt;
  return call_object({shared_.at(&site), solved(type)}, {varying, call.site, call.tail});
}

}  // namespace ingot::language
