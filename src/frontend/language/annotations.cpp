// Type annotations. Checking values against annotations (`ascribe`) takes two steps: `infer_generics` binds
// the generic names from all the values, and then `conform` checks and converts each value. For example,
// passing an f32[2, 3] for `x: T[n, 3]` binds T to f32 and n to 2.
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

/// Returns the binder of a dim that is written `n` or `..n`, and otherwise null.
const Binder* binder_in(const Expression* dim) {
  if (is_spread(dim)) dim = dim->as<syntax::Spread>()->row;
  const auto* name = dim != nullptr ? dim->as<syntax::Name>() : nullptr;
  return name != nullptr ? name->binder : nullptr;
}

/// Binds a generic name to a value, unless it already has a known one.
void bind_generic(const Binder* binder, Value value, ValueScope& scope) {
  if (binder == nullptr || !binder->is_generic) return;
  if (const Value* known = scope.find(binder); known == nullptr || known->is_unknown())
    scope.values[binder] = std::move(value);
}

}  // namespace

std::optional<DType> Elaborator::dtype_in(const Annotation& tensor, const ValueScope& scope) {
  if (tensor.binder == nullptr) return dtype_named(tensor.name);
  const Value* value = scope.find(tensor.binder);
  if (value == nullptr || value->is_unknown()) return std::nullopt;
  if (value->as<DType>() == nullptr)
    fail_at(tensor.place, "{} is not a dtype, but {}", tensor.name, describe(*value));
  return *value->as<DType>();
}

/// Evaluates the dims of a tensor annotation, or returns nothing if they cannot be determined yet. A dim is
/// fixed if it is the same constant wherever the annotation is used.
std::optional<std::vector<Extent>> Elaborator::extents_in(const Annotation& tensor, const ValueScope& scope) {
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
    locating(formula.place, [&] {
      for (const Dim& extent : is_spread(written) ? dims(value, dim_range) : Shape{dim(value, dim_range)}) {
        if (prove_at_most(0, extent) == Proof::no) fail("a dim cannot be {}", extent);
        extents.push_back({extent, is_fixed && extent.is_constant()});
      }
    });
  }
  if (extents.size() > highest_rank) fail_at(tensor.place, "a type has at most {} axes", highest_rank);
  return extents;
}

/// Creates the type that an annotation denotes, with a fresh variable for each part that is not known.
Type Elaborator::instantiate(const Annotation& annotation, const ValueScope& scope, Unknowns unknowns) {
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
  ValueScope& scope = new_scope(&globals_);
  for (std::size_t i = 0; i < variant.owner->generics.size(); ++i)
    scope.values[&variant.owner->generics[i]] = {solved(data)->parts[i]};
  return mapped(variant.fields,
                [&](const Annotation& field) { return instantiate(field, scope, Unknowns::fixed); });
}

/// Binds the generic dtype and dims of a tensor annotation. If `tensor` is empty, binds them to `Unknown`.
void Elaborator::infer_generics(const Annotation& annotation, const std::optional<ValueType>& tensor,
                                ValueScope& scope) {
  const std::vector<Expression*>& written = annotation.dims;
  bind_generic(annotation.binder, tensor ? Value{tensor->dtype} : Value(), scope);
  if (!tensor) {
    for (const Expression* dim : written) bind_generic(binder_in(dim), {}, scope);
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
    bind_generic(binder_in(dim), is_spread(dim) ? row(integers) : integers.front(), scope);
  }
}

void Elaborator::infer_generics(const Annotation& annotation, Type type, ValueScope& scope) {
  type = solved(type);
  const bool is_variable = type->kind == Kind::variable;
  if (annotation.kind == Written::tensor) {
    if (is_variable) infer_generics(annotation, std::nullopt, scope);
    if (type->kind == Kind::tensor || type->kind == Kind::number)
      infer_generics(annotation, ValueType{type->dtype, shape_of(type->extents)}, scope);
  } else if (annotation.binder != nullptr) {
    bind_generic(annotation.binder, {solver().make()}, scope);
  } else if (is_variable || type->parts.size() == annotation.parts.size()) {
    for (std::size_t i = 0; i < annotation.parts.size(); ++i)
      infer_generics(annotation.parts[i], is_variable ? type : type->parts[i], scope);
  }
}

void Elaborator::infer_generics(const Annotation& annotation, const Value& value, ValueScope& scope) {
  const auto* tuple = value.as<Tuple>();
  if (annotation.kind == Written::anything || annotation.kind == Written::function) {
    // A known function has no type to learn from until it is called.
    if (const auto* object = value.as<Object>()) infer_generics(annotation, object->type, scope);
  } else if (annotation.kind == Written::tuple && tuple != nullptr &&
             tuple->items->size() == annotation.parts.size()) {
    for (std::size_t i = 0; i < annotation.parts.size(); ++i)
      infer_generics(annotation.parts[i], (*tuple->items)[i], scope);
  } else if (annotation.kind == Written::tensor && value.is_tensor()) {
    infer_generics(annotation, tensor(value, dtype_in(annotation, scope)).type(), scope);
  } else {
    infer_generics(annotation, type_of(value), scope);
  }
}

Value Elaborator::conform_tensor(const Value& value, const Annotation& annotation, const ValueScope& scope) {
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
  if (!may_be(given, wanted)) fail("expected {}, but found {}", wanted, given.type());
  return value_of(ops::with_shape(given, wanted.shape));
}

/// Wraps a compile-time function so that each call is checked against the annotation. It stays a `Callable`.
Value Elaborator::conform_function(const Callable& function, const Annotation& annotation,
                                   const ValueScope& scope) {
  const std::size_t arity = annotation.parts.size() - 1;
  if (!function.is_builtin && function.arity != arity)
    fail("expected {}, but found {}", solver().spell(instantiate(annotation, scope)), describe({&function}));
  return callable({function.name, arity, [this, &function, &annotation, &scope](const Invocation& call) {
                     ValueScope& own = new_scope(&scope);
                     auto parameters =
                         mapped(annotation.parts, [](const Annotation& inner) { return &inner; });
                     parameters.pop_back();
                     const Value result =
                         apply({&function}, {ascribe(call.arguments, parameters, own), call.site});
                     return ascribe(result, annotation.parts.back(), own);
                   }});
}

Value Elaborator::conform(const Value& value, const Annotation& annotation, const ValueScope& scope) {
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

Values Elaborator::ascribe(Values values, const std::vector<const Annotation*>& annotations,
                           ValueScope& scope) {
  // Literals come last, since they take their dtype from the other values.
  for (const bool takes_literals : {false, true}) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool is_literal = values[i].is_number() || values[i].as<RowValue>() != nullptr;
      if (is_literal == takes_literals) infer_generics(*annotations[i], values[i], scope);
    }
  }
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = conform(values[i], *annotations[i], scope);
  return values;
}

Value Elaborator::ascribe(const Value& value, const Annotation& annotation, ValueScope& scope) {
  return ascribe(Values{value}, {&annotation}, scope).front();
}

Values Elaborator::ascribe_arguments(const Function& function, const Values& arguments, ValueScope& scope) {
  return ascribe(
      arguments,
      mapped(function.parameters, [](const Parameter& parameter) { return &parameter.annotation; }), scope);
}

}  // namespace ingot::language
