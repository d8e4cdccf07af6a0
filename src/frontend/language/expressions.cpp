// The elaborator's walk over expressions: names, tuples, rows, blocks, and the dispatch to the other forms.
#include "frontend/language/elaborator.hpp"
#include "support/scoped_value.hpp"

namespace ingot::language {
namespace {

/// Tags the nodes that are built until the end of the caller's scope with a file and line. Nodes of the
/// prelude keep their caller's tag.
ScopedValue<graph::Origins> tagging(graph::Builder& builder, const Location& place) {
  if (place.source->is_prelude) return {builder.origins, builder.origins};
  const std::string& path = place.source->name;
  return {builder.origins, {fmt::format("{}:{}", path.substr(path.rfind('/') + 1), place.line)}};
}

/// Runs a call, and appends its location to any error from inside the function, to form a call trace.
Value with_call_trace(const Value& function, const Location& place, FunctionRef<Value()> call) {
  try {
    return call();
  } catch (const graph::TextError& error) {
    constexpr int most_lines = 8;
    const auto* known = function.as<const Callable*>();
    if (known == nullptr || place.source->is_prelude ||
        std::ranges::count(std::string_view(error.what()), '\n') >= most_lines)
      throw;
    throw graph::TextError(fmt::format("{}\n  in {}, called at {}", error.what(), (*known)->name, place));
  }
}

}  // namespace

Value Elaborator::tuple(Values items, Labels labels) {
  labels.resize(items.size());
  return {Tuple{&lists_.emplace_back(std::move(items)), std::move(labels)}};
}

Value Elaborator::row(Values items) {
  if (std::ranges::any_of(items, &Value::is_unknown)) return {};
  return {RowValue{&lists_.emplace_back(std::move(items))}};
}

const Values& Elaborator::items_of(const Value& tuple, std::size_t count) {
  if (tuple.is_unknown()) return lists_.emplace_back(count);
  const auto* given = tuple.as<Tuple>();
  if (given == nullptr || given->items->size() != count)
    fail("expected a tuple of {}, but found {}", counted(count, "item"), describe(tuple));
  return *given->items;
}

void Elaborator::bind(const Pattern& pattern, const Value& value, ValueScope& scope) {
  if (pattern.kind == Pattern::Kind::name) scope.values[&pattern.binder] = value;
  if (pattern.kind != Pattern::Kind::tuple) return;
  const Values& items =
      *locating(pattern.binder.place, [&] { return &items_of(value, pattern.parts.size()); });
  for (std::size_t i = 0; i < items.size(); ++i) bind(pattern.parts[i], items[i], scope);
}

Value Elaborator::look_up(const syntax::Name& name, const Location& place, const ValueScope& scope) {
  if (const Variant* variant = name.variant) {
    return callable({variant->name, variant->fields.size(), [this, variant](const Invocation& call) {
                       return construct(*variant, call.arguments, call.site);
                     }});
  }
  if (name.binder == nullptr) return builtin(*this, name.text);
  const Value* value = scope.find(name.binder);
  if (value == nullptr && !name.binder->is_generic) fail("{} is used before its let has run", name.text);
  if (value == nullptr) refuse_unknown(fmt::format("cannot infer {} from the arguments", name.text));
  if (value->is_unknown() && name.binder->is_generic && !deferred_error_)
    deferred_error_ = fmt::format("{}: cannot infer {} from the arguments", place, name.text);
  return *value;
}

Value Elaborator::field(const Value& subject, const std::string& label) {
  if (subject.is_unknown()) return {};
  if (const auto* tuple = subject.as<Tuple>()) {
    for (std::size_t i = 0; i < tuple->labels.size(); ++i) {
      if (label == tuple->labels[i] || label == std::to_string(i)) return (*tuple->items)[i];
    }
  }
  fail("{} has no field {}", describe(subject), label);
}

Value Elaborator::evaluate_row(const syntax::Row& items, const Context& context) {
  Values values;
  for (const Expression* item : items.items) {
    const Value value = evaluate(*item, context);
    if (item->as<syntax::Spread>() == nullptr || value.is_unknown()) {
      values.push_back(value);
    } else if (const auto* spread = value.as<RowValue>()) {
      for (const Value& inner : *spread->items) {
        const auto level = session_.budget.descend();
        values.push_back(inner);
      }
    } else {
      for (const Dim& integer : dims(value)) values.push_back({Integer{integer}});
    }
  }
  return row(std::move(values));
}

void Elaborator::evaluate_let(const Let& let, const Context& context) {
  const Value value = evaluate(*let.value, context);
  const auto origin = tagging(builder(), let.value->place);
  bind(let.pattern, locating(let.value->place, [&] { return ascribe(value, let.annotation, context.scope); }),
       context.scope);
}

Value Elaborator::evaluate_block(const syntax::Block& block, const Context& context,
                                 const Destination* tail) {
  const Context inner{new_scope(&context.scope), context.site};
  for (const Statement& statement : block.statements) {
    if (const auto* let = std::get_if<Let>(&statement)) {
      evaluate_let(*let, inner);
      continue;
    }
    for (const Function* function : std::get<Definitions>(statement).functions)
      inner.scope.values[&function->binder] = function_value(*function, inner.scope);
  }
  return evaluate(*block.result, inner, tail);
}

Value Elaborator::evaluate(const Expression& expression, const Context& context, const Destination* tail) {
  const auto each = [&](const std::vector<Expression*>& items) {
    return mapped(items, [&](const Expression* item) { return evaluate(*item, context); });
  };
  const Overloaded literals{[](std::int64_t integer) { return Value{Integer{integer}}; },
                            [](double real) { return Value{Real{real}}; },
                            [&](bool truth) { return boolean(truth); },
                            [](const std::string& text) { return Value{Text(text)}; }};
  const Overloaded cases{
      [&](const syntax::Literal& literal) { return std::visit(literals, literal.value); },
      [&](const syntax::Name& name) {
        if (name.variant == nullptr || !name.variant->fields.empty())
          return look_up(name, expression.place, context.scope);
        return construct(*name.variant, {}, context.site.child(&expression));
      },
      [&](const syntax::Tuple& items) { return tuple(each(items.items), items.labels); },
      [&](const syntax::Row& items) { return evaluate_row(items, context); },
      [&](const syntax::Spread& spread) { return evaluate(*spread.row, context); },
      [&](const syntax::Field& access) { return field(evaluate(*access.tuple, context), access.label); },
      [&](const syntax::Call& call) {
        const Value function = evaluate(*call.function, context);
        const Invocation invocation{each(call.arguments), context.site.child(&expression), tail, call.labels};
        return with_call_trace(function, expression.place, [&] { return apply(function, invocation); });
      },
      [&](const syntax::Indexing& indexing) { return evaluate_indexing(*this, indexing, context); },
      [&](const syntax::Formula& formula) { return evaluate_formula(*this, formula, context); },
      [&](const syntax::Lambda& lambda) { return function_value(*lambda.function, context.scope); },
      [&](const syntax::If&) { return evaluate_if(expression, context, tail); },
      [&](const syntax::Match&) { return evaluate_match(expression, context, tail); },
      [&](const syntax::Block& block) { return evaluate_block(block, context, tail); }};
  return locating(expression.place, [&] {
    const auto level = session_.budget.descend();
    const auto origin = tagging(builder(), expression.place);
    const Value value = std::visit(cases, expression.form);
    return tail != nullptr ? Value{Delivered{deliver(value, *tail, context.site.child(&expression, 1))}}
                           : value;
  });
}

}  // namespace ingot::language
