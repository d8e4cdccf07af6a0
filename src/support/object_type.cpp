#include "support/object_type.hpp"

namespace ingot {
namespace {

using enum ObjectType::Kind;

ValueType type_of(ObjectType object) {
  return {DType::i64, {}, std::make_shared<const ObjectType>(std::move(object))};
}

ValueType in_family(const ValueType& type, const std::shared_ptr<const DataFamily>& family) {
  if (type.is_tensor() || type.object->family != nullptr) return type;
  ObjectType object = *type.object;
  if (object.kind == data) object.family = family;
  for (auto* parts : {&object.parameters, &object.results}) {
    for (ValueType& part : *parts) part = in_family(part, family);
  }
  return type_of(std::move(object));
}

std::string listed(const std::vector<ValueType>& types) {
  return join(mapped(types, [](const ValueType& type) { return to_string(type); }));
}

}  // namespace

Dim unknown_dim() {
  static const Dim unknown = Dim::symbol("#?");
  return unknown;
}

ValueType closed(ValueType type) {
  for (Dim& dim : type.shape) dim = dim.is_constant() ? dim : unknown_dim();
  return type;
}

bool conforms(const ValueType& given, const ValueType& wanted) {
  if (!given.is_tensor() || !wanted.is_tensor()) return given == wanted;
  return given.dtype == wanted.dtype &&
         std::ranges::equal(given.shape, wanted.shape, [](const Dim& own, const Dim& other) {
           return own == other || other == unknown_dim();
         });
}

ValueType function_type(const std::vector<ValueType>& parameters, const std::vector<ValueType>& results) {
  return type_of(
      {.kind = function, .parameters = mapped(parameters, closed), .results = mapped(results, closed)});
}

ValueType reference_type(const ValueType& content) {
  return type_of({.kind = reference, .results = {closed(content)}});
}

ValueType data_type(std::string name, std::shared_ptr<const DataFamily> family) {
  return type_of({.kind = data, .name = std::move(name), .family = std::move(family)});
}

const ObjectType* object_of(const ValueType& type, ObjectType::Kind kind) {
  return !type.is_tensor() && type.object->kind == kind ? type.object.get() : nullptr;
}

std::vector<Constructor> constructors_of(const ValueType& type) {
  const std::shared_ptr<const DataFamily>& family = type.object->family;
  if (family == nullptr || !family->contains(type.object->name)) fail("{} is not declared", type);
  std::vector<Constructor> constructors = family->at(type.object->name);
  for (Constructor& constructor : constructors) {
    for (ValueType& field : constructor.fields) field = in_family(field, family);
  }
  return constructors;
}

void collect_data_types(const ValueType& type, DataFamily& found) {
  for (std::vector pending{type}; !pending.empty();) {
    const ValueType next = std::move(pending.back());
    pending.pop_back();
    if (next.is_tensor()) continue;
    pending = joined(joined(std::move(pending), next.object->parameters), next.object->results);
    if (next.object->kind != data || found.contains(next.object->name)) continue;
    for (const Constructor& constructor : found[next.object->name] = constructors_of(next))
      pending = joined(std::move(pending), constructor.fields);
  }
}

bool operator==(const ValueType& left, const ValueType& right) {
  if (left.is_tensor() || right.is_tensor())
    return left.object == right.object && left.dtype == right.dtype && left.shape == right.shape;
  const auto parts = [](const ObjectType& object) {
    return std::tie(object.kind, object.name, object.parameters, object.results);
  };
  return left.object == right.object || parts(*left.object) == parts(*right.object);
}

std::string to_string(const ValueType& type) {
  if (type.is_tensor()) {
    const auto spell = [](const Dim& dim) { return dim == unknown_dim() ? "?" : to_string(dim); };
    return fmt::format("{}[{}]", type.dtype, join(mapped(type.shape, spell)));
  }
  const ObjectType& object = *type.object;
  if (object.kind == data) return fmt::format("data({})", spell_name(object.name));
  if (object.kind == reference) return fmt::format("ref({})", object.results.front());
  return fmt::format("fn({}) -> ({})", listed(object.parameters), listed(object.results));
}

}  // namespace ingot
