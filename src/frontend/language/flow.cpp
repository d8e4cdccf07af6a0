// Converts between the elaborator's values and IR terms, where a value enters or leaves a region or an
// object. A tuple is flattened into several terms, a literal becomes a scalar, and a `Callable` becomes a
// closure.
#include "frontend/language/elaborator.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::language {
namespace {

using Kind = TypeNode::Kind;

constexpr auto tuple_constructor = "Tuple";

bool is_flattened(Type type) { return type->kind == Kind::tuple || type->kind == Kind::variable; }

}  // namespace

bool may_be(Term term, const ValueType& wanted) {
  if (!term.type().is_tensor() || !wanted.is_tensor()) return term.type() == wanted;
  return term.dtype() == wanted.dtype &&
         std::ranges::equal(term.shape(), wanted.shape, [](const Dim& own, const Dim& other) {
           return prove_equal(own, other) != Proof::no;
         });
}

Type Elaborator::tensor_type(const ValueType& type) {
  // Only the inputs' symbols are in scope everywhere and the same in every round, so other dims become `?`.
  const auto extent = [&](const Dim& dim) {
    const auto is_input = [&](const Dim& symbol) { return contains(named_dims_, symbol); };
    return Extent{std::ranges::all_of(symbols_of(dim), is_input) ? dim : unknown_dim()};
  };
  return solver().make({Kind::tensor, type.dtype, mapped(type.shape, extent)});
}

Type Elaborator::type_of(const Value& value) {
  const auto level = session_.budget.descend();
  const Overloaded cases{
      [&](const Unknown&) { return solver().make(); },
      [&](const Integer&) { return solver().make({Kind::number, DType::i64}); },
      [&](const Real&) { return solver().make({Kind::number, DType::f32}); },
      [&](const TensorValue& own) {
        return value.is_number() ? own.open : tensor_type(tensor(value).type());
      },
      [&](const RowValue&) { return tensor_type(tensor(value).type()); },
      [&](const Object& object) { return object.type; },
      [&](const Tuple& tuple) {
        const auto items = mapped(*tuple.items, [&](const Value& item) { return type_of(item); });
        return solver().make({.kind = Kind::tuple, .parts = items, .labels = tuple.labels});
      },
      [&](const Callable* const& function) { return function_type(function->arity); },
      [&](const auto&) -> Type { fail("{} does not exist at run time", describe(value)); }};
  return std::visit(cases, value.form);
}

Type Elaborator::type_at(CallSite& site) {
  if (site.type == nullptr) {
    site.type = solver().make();
    solver().note_progress();
  }
  return site.type;
}

Layout Elaborator::layout(Type type, DataFamily* family) {
  const auto level = session_.budget.descend();
  type = solved(type);
  if (!is_flattened(type)) return {stored(type, family)};
  Layout flat;
  for (Type item : type->parts) flat = joined(std::move(flat), layout(item, family));
  return flat;
}

/// If `family` is given, each data type is added to it and referred to by name only, which allows recursion.
ValueType Elaborator::stored(Type type, DataFamily* family) {
  const auto level = session_.budget.descend();
  type = solved(type);
  if (type->kind == Kind::number || type->kind == Kind::tensor)
    return closed({type->dtype, shape_of(type->extents)});
  if (type->kind == Kind::reference) return reference_type(stored(type->parts.front(), family));
  if (type->kind == Kind::function) {
    Layout parameters;
    for (Type parameter : part(type->parts, 0, type->parts.size() - 1))
      parameters = joined(std::move(parameters), layout(parameter, family));
    return ingot::function_type(parameters, layout(type->parts.back(), family));
  }

  const std::string name = solver().spell(type);
  if (family == nullptr) {
    if (data_types_.contains(name)) return data_types_.at(name);
    const auto own = std::make_shared<DataFamily>();
    stored(type, own.get());
    return data_types_[name] = ingot::data_type(name, own);
  }
  if (const auto [entry, is_new] = family->try_emplace(name); is_new) {
    const auto add = [&](const std::string& constructor, const std::vector<Type>& fields) {
      entry->second.push_back(
          {constructor, mapped(fields, [&](Type field) { return stored(field, family); })});
    };
    if (is_flattened(type)) {
      add(tuple_constructor, type->parts);
    } else {
      for (const Variant& variant : type->data->variants) add(variant.name, fields_of(variant, type));
    }
  }
  return ingot::data_type(name);
}

/// Returns terms of the given types that have no values: the results of a call that never returns.
Terms Elaborator::placeholders(const Layout& layout) {
  if (layout.empty()) return {};
  const auto recur = [&](std::size_t, const Terms& selves, const Terms&) {
    return ops::call(symbols_, selves[0], {});
  };
  return recur(0, ops::recursive_closures(symbols_, builder(), {ingot::function_type({}, layout)}, recur),
               {});
}

Terms Elaborator::fit(Terms terms, const Layout& layout) {
  if (!std::ranges::equal(terms, layout, may_be)) {
    is_stale_ = true;
    return placeholders(layout);
  }
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = ops::with_shape(terms[i], layout[i].shape);
  return terms;
}

Term Elaborator::handle(const Object& object) {
  return fit({builder().term(object.ir)}, {stored(object.type)}).front();
}

Terms Elaborator::lower(const Value& value, Type type, CallSite& site) {
  const auto level = session_.budget.descend();
  type = solved(type);
  if (value.is_unknown()) return placeholders(layout(type));
  if (const auto* object = value.as<Object>()) return {handle(*object)};
  if (const auto* tuple = value.as<Tuple>()) {
    Terms flat;
    for (std::size_t i = 0; i < tuple->items->size(); ++i)
      flat = joined(std::move(flat), lower((*tuple->items)[i], type->parts[i], site.child(nullptr, i)));
    return flat;
  }
  if (value.is_number() && type->kind == Kind::number) return {number(value, type->dtype)};
  if (value.is_tensor()) return {tensor(value, type->dtype)};
  return {closure(type, site, [&](const Values& arguments, const Destination& tail) {
    return apply(value, {arguments, site, &tail});
  })};
}

Terms Elaborator::pass(const Value& value, Type type, CallSite& site) {
  const bool takes_dtype = value.as<RowValue>() != nullptr && solved(type)->kind == Kind::tensor;
  const Value given = takes_dtype ? value_of(tensor(value, solved(type)->dtype)) : value;
  solver().unify(type, type_of(given));
  Terms terms = lower(given, type, site);
  return fit(std::move(terms), layout(type));
}

/// Converts a value to the results of its region, after checking it against the pending result annotations.
Terms Elaborator::deliver(const Value& value, const Destination& destination, CallSite& site) {
  if (const auto* delivered = value.as<Delivered>()) return delivered->terms;
  Value result = value;
  for (const auto& [annotation, scope] : destination.annotations)
    result = ascribe(result, *annotation, new_scope(scope));
  return fit(pass(result, destination.type, site), destination.layout);
}

Value Elaborator::receive(const Terms& terms, Type type, bool restores_dims) {
  const Terms flat = fit(terms, layout(type));
  auto next = flat.begin();
  const std::function<Value(Type)> rebuild = [&](Type own) -> Value {
    own = solved(own);
    switch (own->kind) {
      case Kind::variable: return {};
      case Kind::number: return {TensorValue{next++->value(), own}};
      case Kind::tensor:
        return value_of(restores_dims ? ops::with_shape(*next++, shape_of(own->extents)) : *next++);
      case Kind::tuple: return tuple(mapped(own->parts, rebuild), own->labels);
      default: return {Object{next++->value(), own}};
    }
  };
  return rebuild(type);
}

Term Elaborator::store(const Value& value, Type type, CallSite& site) {
  const Terms flat = pass(value, type, site);
  auto next = flat.begin();
  const std::function<Term(Type)> pack = [&](Type own) {
    own = solved(own);
    if (!is_flattened(own)) return *next++;
    return ops::construct(builder(), stored(own), tuple_constructor, mapped(own->parts, pack));
  };
  return pack(type);
}

Value Elaborator::load(Term term, Type type) {
  const std::function<Terms(Term, Type)> unpack = [&](Term whole, Type own) -> Terms {
    own = solved(own);
    if (!is_flattened(own)) return {whole};
    return ops::match(symbols_, whole, [&](std::size_t, const Terms& items) {
      Terms flat;
      for (std::size_t i = 0; i < items.size(); ++i)
        flat = joined(std::move(flat), unpack(items[i], own->parts[i]));
      return flat;
    });
  };
  return receive(unpack(fit({term}, {stored(type)}).front(), type), type);
}

}  // namespace ingot::language
