// Elaborates the top level of a program: its global definitions, and the inputs and outputs of `main`.
#include "frontend/language/host.hpp"

namespace ingot::language {
namespace {

/// Thrown to skip an uncalled function that cannot be checked without real arguments.
struct Unchecked {};

void expect_data(const ValueType& type) {
  DataFamily family;
  collect_data_types(type, family);
  Layout parts{type};
  for (const auto& [name, constructors] : family) {
    for (const Constructor& constructor : constructors) parts = joined(std::move(parts), constructor.fields);
  }
  for (const ValueType& inner : parts) {
    if (!inner.is_tensor() && object_of(inner, ObjectType::Kind::data) == nullptr)
      fail("inputs and outputs cannot hold functions or references, such as {}", inner);
  }
}

std::string name_of_item(const std::string& tuple, const Labels& labels, std::size_t item) {
  if (tuple.empty()) return labels[item].empty() ? fmt::format("output{}", item) : labels[item];
  return fmt::format("{}.{}", tuple, labels[item].empty() ? std::to_string(item) : labels[item]);
}

}  // namespace

void Elaborator::start_round() {
  solver().start_round();
  for (const auto& [name, type] : session_.host.inputs) input(name, type);
  named_dims_ = function_.input_symbols();
  for (const Module* module : session_.modules) {
    for (const Function* function : module->definitions.functions)
      globals_.values[&function->binder] = function_value(*function, globals_);
    for (const Let& let : module->lets) evaluate_let(let, {globals_, session_.root});
  }
}

void Elaborator::check(const Function& function) {
  CallSite& site = session_.root.child(&function);
  Values arguments;
  for (const Parameter& parameter : function.parameters) {
    Type type = instantiate(parameter.annotation, new_scope(&globals_));
    if (!solver().is_definite(type)) return;
    arguments.push_back(receive(placeholders(layout(type)), type));
  }
  apply(globals_.values.at(&function.binder), {arguments, site});
}

bool Elaborator::check(const std::vector<const Function*>& functions) {
  start_round();
  is_checking_ = true;
  for (const Function* function : functions) {
    try {
      locating(function->binder.place, [&] { check(*function); });
    } catch (const Unchecked&) {
      continue;
    }
  }
  return !solver().has_progressed();
}

void Elaborator::refuse_unknown(const std::string& message) const {
  if (is_checking_) throw Unchecked();
  throw Error(message);
}

Term Elaborator::input(const std::string& name, const TensorType& type) {
  graph::Value*& value = host_inputs_[name];
  if (value == nullptr) value = function_.add_input(name, type);
  if (value->type() != type) fail("the input {} cannot be both {} and {}", quote(name), value->type(), type);
  return builder().term(value);
}

Value Elaborator::add_input(const std::string& name, Type type) {
  if (type->kind == TypeNode::Kind::tuple) {
    Values items;
    for (Type item : type->parts)
      items.push_back(add_input(name_of_item(name, type->labels, items.size()), item));
    return tuple(std::move(items), type->labels);
  }
  if (type->kind != TypeNode::Kind::tensor) {
    expect_data(stored(type));
    return {Object{function_.add_input(name, stored(type)), type}};
  }
  Shape shape;
  for (const Extent& extent : type->extents) {
    // A dim that is an expression is checked later, when the call of `main` applies the annotation again.
    const bool is_unnamed =
        extent.dim == unknown_dim() || !(extent.dim.is_constant() || extent.dim.is_symbol());
    shape.push_back(is_unnamed ? Dim::symbol(fmt::format("{}.dim{}", name, shape.size())) : extent.dim);
  }
  return value_of(builder().term(function_.add_input(name, {type->dtype, shape})));
}

void Elaborator::add_outputs(const std::string& name, const Value& value, CallSite& site, Terms& outputs) {
  const auto level = session_.budget.descend();
  if (const auto* tuple = value.as<Tuple>()) {
    for (std::size_t i = 0; i < tuple->items->size(); ++i)
      add_outputs(name_of_item(name, tuple->labels, i), (*tuple->items)[i], site.child(nullptr, i), outputs);
    return;
  }
  if (value.is_unknown()) {
    if (solver().has_progressed() || deferred_error_) return;
    fail("cannot infer the type of this result, which is never produced; annotate the function's result");
  }
  const std::string output = name.empty() ? "output" : name;
  if (contains(function_.output_names, output)) fail("two outputs are named {}", quote(output));
  function_.output_names.push_back(output);
  outputs.push_back(value.is_tensor() ? tensor(value) : pass(value, type_of(value), site).front());
  expect_data(outputs.back().type());
}

/// Creates an input symbol for each dim that a parameter's annotation names.
void Elaborator::name_dims(const Annotation& annotation, ValueScope& scope) {
  if (annotation.kind == Annotation::Kind::tuple) {
    for (const Annotation& item : annotation.parts) name_dims(item, scope);
  }
  for (const Expression* dim : annotation.dims) {
    const auto* name = dim != nullptr ? dim->as<syntax::Name>() : nullptr;
    if (name == nullptr || name->binder == nullptr || scope.find(name->binder) != nullptr) continue;
    scope.values[name->binder] = {Integer{named_dims_.emplace_back(Dim::symbol(name->text))}};
  }
}

/// Returns the arguments of `main`: the host's inputs, or else a new input for each parameter.
Values Elaborator::add_inputs(const Function& entry) {
  if (const auto& given = session_.host.inputs; !given.empty())
    return mapped(given, [&](const auto& named) { return value_of(input(named.first, named.second)); });
  ValueScope& scope = new_scope(&globals_);
  for (const Parameter& parameter : entry.parameters) name_dims(parameter.annotation, scope);
  return mapped(entry.parameters, [&](const Parameter& parameter) {
    const Binder& binder = parameter.pattern.binder;
    return locating(binder.place, [&] {
      if (parameter.pattern.kind != Pattern::Kind::name ||
          parameter.annotation.kind == Annotation::Kind::anything)
        fail("an input needs a name and a type");
      return add_input(binder.name, instantiate(parameter.annotation, scope, Unknowns::fixed));
    });
  });
}

std::optional<graph::Function> Elaborator::run(const Function& entry) {
  start_round();
  const Values inputs = add_inputs(entry);
  named_dims_ = function_.input_symbols();

  Terms outputs;
  CallSite& site = session_.root.child(&entry);
  locating(entry.body->as<syntax::Block>()->result->place, [&] {
    add_outputs("", apply(globals_.values.at(&entry.binder), {inputs, site}), site.child(nullptr), outputs);
  });
  if (solver().has_progressed()) return std::nullopt;
  if (deferred_error_) throw graph::TextError(*deferred_error_);
  invariant(!is_stale_, "the last round of elaboration has a placeholder for a value that exists");
  builder().yield(outputs);
  return std::move(function_);
}

}  // namespace ingot::language
