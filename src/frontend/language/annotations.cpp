// What written types mean. Holding values to annotations takes two steps: generic names first learn their
// values from all of them, and then each value is made to conform.
#include "frontend/language/elaborator.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::language {
namespace {

using Written = Annotation::Kind;
using Kind = TypeNode::Kind;

const Annotation* alias_in(const Annotation& annotation) {
  const TypeDeclaration* declaration = annotation.declaration;
  return declaration != nullptr && declaration->alias ? &*declaration->alias : nullptr;
}

bool is_spread(const Expression* dim) { return dim != nullptr && dim->as<syntax::Spread>() != nullptr; }

/// The binder of `n` or `..n`.
const Binder* binder_in(const Expression* dim) {
  if (is_spread(dim)) dim = dim->as<syntax::Spread>()->row;
  const auto* name = dim != nullptr ? dim->as<syntax::Name>() : nullptr;
  return name != nullptr ? name->binder : nullptr;
}

void teach(const Binder* binder, Value value, Scope& scope) {
  if (binder == nullptr || !binder->is_generic) return;
  if (const Value* known = scope.find(binder); known == nullptr || known->is_unknown())
    scope.values[binder] = std::move(value);
}

Shape shape_of(const std::vector<Extent>& extents) {
  return mapped(extents, [](const Extent& extent) { return extent.dim; });
}

}  // namespace

std::optional<DType> Elaborator::dtype_in(const Annotation& tensor, const Scope& scope) {
  if (tensor.binder == nullptr) return dtype_named(tensor.name);
  const Value* value = scope.find(tensor.binder);
  if (value == nullptr || value->is_unknown()) return std::nullopt;
  if (value->as<DType>() == nullptr)
    fail_at(tensor.place, "{} is not a dtype, but {}", tensor.name, describe(*value));
  return *value->as<DType>();
}

/// Fixed are those that are the same wherever the annotation is used.
std::optional<std::vector<Extent>> Elaborator::extents_in(const Annotation& tensor, const Scope& scope) {
  std::vector<Extent> extents;
  for (const Expression* written : tensor.dims) {
    const Binder* binder = binder_in(written);
    const Value* known = binder != nullptr ? scope.find(binder) : nullptr;
    if (written == nullptr || (binder != nullptr && binder->is_generic && known == nullptr)) {
      if (is_spread(written)) return std::nullopt;
      extents.push_back({unknown_dim()});
      continue;
    }
    const Expression& formula = is_spread(written) ? *written->as<syntax::Spread>()->row : *written;
    const Value value = known != nullptr ? *known : evaluate(formula, {new_scope(&scope), session_.root});
    if (value.is_unknown()) return std::nullopt;
    const bool is_fixed =
        &scope == &globals_ || formula.as<syntax::Literal>() != nullptr || globals_.find(binder) != nullptr;
    blaming(formula.place, [&] {
      for (const Dim& extent : is_spread(written) ? dims(value, dim_range) : Shape{dim(value, dim_range)}) {
        if (prove_at_most(0, extent) == Proof::no) fail("a dim cannot be {}", extent);
        extents.push_back({extent, is_fixed && extent.is_constant()});
      }
    });
  }
  if (extents.size() > highest_rank) fail_at(tensor.place, "a type has at most {} axes", highest_rank);
  return extents;
}

Type Elaborator::instantiate(const Annotation& annotation, const Scope& scope, Unknowns unknowns) {
  const auto level = session_.budget.descend();
  if (const Annotation* alias = alias_in(annotation)) return instantiate(*alias, globals_, unknowns);
  const auto compound = [&](Kind kind) {
    const auto parts = mapped(annotation.parts,
                              [&](const Annotation& inner) { return instantiate(inner, scope, unknowns); });
    return solver().make(
        {.kind = kind, .parts = parts, .labels = annotation.labels, .data = annotation.declaration});
  };
  switch (annotation.kind) {
    case Written::tuple: return compound(Kind::tuple);
    case Written::function: return compound(Kind::function);
    case Written::reference: return compound(Kind::reference);
    case Written::named:
      if (annotation.declaration != nullptr) return compound(Kind::data);
      if (const Value* value = scope.find(annotation.binder)) {
        if (value->as<Type>() == nullptr)
          fail_at(annotation.place, "{} is not a type, but {}", annotation.name, describe(*value));
        return *value->as<Type>();
      }
      break;
    case Written::tensor:
      if (const auto dtype = dtype_in(annotation, scope)) {
        const auto extents = extents_in(annotation, scope);
        if (!extents) break;
        Type type = tensor_type({*dtype, shape_of(*extents)});
        for (std::size_t axis = 0; axis < extents->size(); ++axis)
          type->extents[axis].is_fixed = (*extents)[axis].is_fixed || unknowns == Unknowns::fixed;
        return type;
      }
      break;
    case Written::anything: break;
  }
  if (unknowns == Unknowns::fixed) fail_at(annotation.place, "this type must be written in full");
  return solver().make();
}

Type Elaborator::data_type(const TypeDeclaration& declaration) {
  const auto arguments = mapped(declaration.generics, [&](const Binder&) { return solver().make(); });
  return solver().make({.kind = Kind::data, .parts = arguments, .data = &declaration});
}

std::vector<Type> Elaborator::fields_of(const Variant& variant, Type data) {
  Scope& scope = new_scope(&globals_);
  for (std::size_t i = 0; i < variant.owner->generics.size(); ++i)
    scope.values[&variant.owner->generics[i]] = {solved(data)->parts[i]};
  return mapped(variant.fields,
                [&](const Annotation& field) { return instantiate(field, scope, Unknowns::fixed); });
}

/// Without a tensor, the names are noted as not known yet.
void Elaborator::learn(const Annotation& annotation, const std::optional<ValueType>& tensor, Scope& scope) {
  const std::vector<Expression*>& written = annotation.dims;
  teach(annotation.binder, tensor ? Value{tensor->dtype} : Value(), scope);
  if (!tensor) {
    for (const Expression* dim : written) teach(binder_in(dim), {}, scope);
    return;
  }
  const auto spreads = static_cast<std::size_t>(std::ranges::count_if(written, is_spread));
  if (spreads > 1 || tensor->rank() + spreads < written.size() ||
      (spreads == 0 && tensor->rank() > written.size()))
    return;
  std::size_t axis = 0;
  for (const Expression* dim : written) {
    const std::size_t count = is_spread(dim) ? tensor->rank() + 1 - written.size() : 1;
    const Shape taken = part(tensor->shape, axis, axis + count);
    axis += count;
    if (contains(taken, unknown_dim())) continue;
    const Values integers = mapped(taken, [](const Dim& extent) { return Value{Integer{extent}}; });
    teach(binder_in(dim), is_spread(dim) ? row(integers) : integers.front(), scope);
  }
}

void Elaborator::learn(const Annotation& annotation, Type type, Scope& scope) {
  type = solved(type);
  const bool is_variable = type->kind == Kind::variable;
  if (annotation.kind == Written::tensor) {
    if (is_variable) learn(annotation, std::nullopt, scope);
    if (type->kind == Kind::tensor || type->kind == Kind::number)
      learn(annotation, ValueType{type->dtype, shape_of(type->extents)}, scope);
  } else if (annotation.binder != nullptr) {
    teach(annotation.binder, {solver().make()}, scope);
  } else if (is_variable || type->parts.size() == annotation.parts.size()) {
    for (std::size_t i = 0; i < annotation.parts.size(); ++i)
      learn(annotation.parts[i], is_variable ? type : type->parts[i], scope);
  }
}

void Elaborator::learn(const Annotation& annotation, const Value& value, Scope& scope) {
  const auto* tuple = value.as<Tuple>();
  if (annotation.kind == Written::anything || annotation.kind == Written::function) {
    // A known function has no type to learn from until it is called.
    if (const auto* object = value.as<Object>()) learn(annotation, object->type, scope);
  } else if (annotation.kind == Written::tuple && tuple != nullptr &&
             tuple->items->size() == annotation.parts.size()) {
    for (std::size_t i = 0; i < annotation.parts.size(); ++i)
      learn(annotation.parts[i], (*tuple->items)[i], scope);
  } else if (annotation.kind == Written::tensor && value.is_tensor()) {
    learn(annotation, tensor(value, dtype_in(annotation, scope)).type(), scope);
  } else {
    learn(annotation, type_of(value), scope);
  }
}

Value Elaborator::conform_tensor(const Value& value, const Annotation& annotation, const Scope& scope) {
  const Term given = tensor(value, dtype_in(annotation, scope));
  const auto extents = extents_in(annotation, scope);
  if (!extents) {
    const auto spreads = std::ranges::count_if(annotation.dims, is_spread);
    if (spreads > 1) fail_at(annotation.place, "a type can have only one .. whose dims are not known");
    if (given.rank() + spreads < std::ssize(annotation.dims))
      fail("expected at least {} axes, but found {}", annotation.dims.size() - spreads, given.type());
    return {};
  }
  const ValueType wanted{dtype_in(annotation, scope).value_or(given.dtype()), shape_of(*extents)};
  const auto may_equal = [](const Dim& left, const Dim& right) {
    return prove_equal(left, right) != Proof::no;
  };
  if (wanted.dtype != given.dtype() || !std::ranges::equal(wanted.shape, given.shape(), may_equal))
    fail("expected {}, but found {}", wanted, given.type());
  return value_of(ops::with_shape(given, wanted.shape));
}

/// A known function stays known, and is held to the annotation at each call.
Value Elaborator::conform_function(const Callable& function, const Annotation& annotation,
                                   const Scope& scope) {
  const std::size_t arity = annotation.parts.size() - 1;
  if (!function.is_builtin && function.arity != arity)
    fail("expected {}, but found {}", solver().spell(instantiate(annotation, scope)), describe({&function}));
  return callable({function.name, arity, [this, &function, &annotation, &scope](const Invocation& call) {
                     Scope& own = new_scope(&scope);
                     auto parameters =
                         mapped(annotation.parts, [](const Annotation& inner) { return &inner; });
                     parameters.pop_back();
                     const Value result =
                         apply({&function}, {ascribe(call.arguments, parameters, own), call.site});
                     return ascribe(result, annotation.parts.back(), own);
                   }});
}

Value Elaborator::conform(const Value& value, const Annotation& annotation, const Scope& scope) {
  const auto level = session_.budget.descend();
  if (annotation.kind == Written::anything || value.is_unknown()) return value;
  if (const Annotation* alias = alias_in(annotation)) return conform(value, *alias, globals_);
  if (annotation.kind == Written::tensor && value.is_tensor())
    return conform_tensor(value, annotation, scope);
  if (const auto* function = value.as<const Callable*>();
      function != nullptr && annotation.kind == Written::function)
    return conform_function(**function, annotation, scope);
  if (const auto* given = value.as<Tuple>(); given != nullptr && annotation.kind == Written::tuple) {
    const auto agree = [](const std::string& own, const std::string& wanted) {
      return own.empty() || own == wanted;
    };
    if (std::ranges::equal(given->labels, annotation.labels, agree)) {
      Values items;
      for (const Value& item : *given->items)
        items.push_back(conform(item, annotation.parts[items.size()], scope));
      return tuple(std::move(items), annotation.labels);
    }
  }
  solver().unify(instantiate(annotation, scope), type_of(value), Dims::agree);
  return value;
}

Values Elaborator::ascribe(Values values, const std::vector<const Annotation*>& annotations, Scope& scope) {
  // Literals come last, since they take the dtype that the others give.
  for (const bool takes_literals : {false, true}) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool is_literal = values[i].is_number() || values[i].as<Row>() != nullptr;
      if (is_literal == takes_literals) learn(*annotations[i], values[i], scope);
    }
  }
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = conform(values[i], *annotations[i], scope);
  return values;
}

Value Elaborator::ascribe(const Value& value, const Annotation& annotation, Scope& scope) {
  return ascribe(Values{value}, {&annotation}, scope).front();
}

Values Elaborator::ascribe_arguments(const Function& function, const Values& arguments, Scope& scope) {
  return ascribe(
      arguments,
      mapped(function.parameters, [](const Parameter& parameter) { return &parameter.annotation; }), scope);
}

}  // namespace ingot::language
