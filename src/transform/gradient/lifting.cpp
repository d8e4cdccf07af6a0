#include "transform/gradient/lifting.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::gradient {

using Kind = ObjectType::Kind;

Term full(graph::Builder& builder, const TensorType& type, std::int64_t value) {
  return ops::broadcast(ops::scalar_of(builder, value, type.dtype), type.shape);
}

Term new_cell(Term value, const ValueType& content) {
  return ops::reference(full(value.builder(), value.type(), 0), content);
}

Term read_cell(ops::FreshSymbols& symbols, Term cell, Term value) {
  return ops::with_shape(ops::read(symbols, cell), value.shape());
}

ValueType dual_type(const ValueType& content) {
  const std::string name = fmt::format("Dual({})", content);
  const Constructor pair{"Tuple", {content, reference_type(content)}};
  return data_type(name, std::make_shared<const DataFamily>(DataFamily{{name, {pair}}}));
}

Pairing Lifting::pairing(const ValueType& object, std::size_t group) const {
  const Types slots = slots_of(object)[group];
  Pairing cells(slots.size());
  for (std::size_t i = 0; i < slots.size(); ++i) {
    if (activity_.is_active(object, group, i)) cells[i] = slots[i];
  }
  return cells;
}

Pairing Lifting::pairing(const Values& values) const {
  return mapped(values, [&](const graph::Value* value) {
    return activity_.is_active(value) ? std::optional(closed(value->type())) : std::nullopt;
  });
}

/// Returns a digit for each float slot reachable from the type: 1 if the slot is active, and otherwise 0.
const std::string& Lifting::activity_in(const ValueType& type) const {
  const auto [entry, is_new] = activity_by_type_.try_emplace(to_string(type));
  if (!is_new) return entry->second;
  for (const std::string& slot : float_slots_in(type))
    entry->second += activity_.active_slots().contains(slot) ? '1' : '0';
  return entry->second;
}

bool Lifting::is_lifted(const ValueType& type) const {
  return !type.is_tensor() && contains(activity_in(type), '1');
}

/// The name determines the constructors, so the types of several gradients in one program cannot clash.
std::string Lifting::lifted_name(const ValueType& data) const {
  return fmt::format("{}'{}", data.object->name, activity_in(data));
}

/// Returns the lifted types of a group of slots, followed by the types of their cells.
Types Lifting::translate(const ValueType& object, std::size_t group,
                         FunctionRef<ValueType(const ValueType&)> lift_data) const {
  Types slots = slots_of(object)[group];
  for (ValueType& slot : slots) slot = translate(slot, lift_data);
  for (const auto& content : pairing(object, group)) {
    if (content) slots.push_back(reference_type(*content));
  }
  return slots;
}

ValueType Lifting::translate(const ValueType& type,
                             FunctionRef<ValueType(const ValueType&)> lift_data) const {
  if (!is_lifted(type)) return type;
  if (type.object->kind == Kind::data) return lift_data(type);
  if (type.object->kind == Kind::function)
    return function_type(translate(type, parameter_slots, lift_data),
                         translate(type, result_slots, lift_data));
  const ValueType& content = type.object->results.front();
  return reference_type(content.is_tensor() ? dual_type(content) : translate(content, lift_data));
}

/// Lifts a data type together with all the data types that it refers to.
ValueType Lifting::lift_family(const ValueType& data) const {
  const auto mention = [&](const ValueType& other) { return data_type(lifted_name(other)); };
  DataFamily family;
  for (const ValueType& member : objects_in(data)) {
    if (member.object->kind != Kind::data || !is_lifted(member)) continue;
    std::vector<Constructor>& constructors = family[lifted_name(member)] = constructors_of(member);
    for (std::size_t i = 0; i < constructors.size(); ++i)
      constructors[i].fields = translate(member, i, mention);
  }
  return data_type(lifted_name(data), std::make_shared<const DataFamily>(std::move(family)));
}

ValueType Lifting::lifted(const ValueType& type) const {
  return translate(type, [&](const ValueType& data) { return lift_family(data); });
}

Term Lifting::convert(ops::FreshSymbols& symbols, Term value, const ValueType& type,
                      Conversion conversion) const {
  if (!is_lifted(type)) return value;
  Types members = objects_in(type);
  std::erase_if(members, [&](const ValueType& member) { return !is_lifted(member); });
  const bool lifts = conversion == Conversion::add_cells;
  const Types converters = mapped(members, [&](const ValueType& member) {
    if (member.object->kind != Kind::data) {
      fail("a gradient passes through a {}, so none may come into or go out of what is differentiated",
           member);
    }
    return lifts ? function_type({member}, {lifted(member)}) : function_type({lifted(member)}, {member});
  });

  const auto convert_member = [&](std::size_t number, const Terms& functions, const Terms& arguments) {
    const ValueType& member = members[number];
    return ops::match(symbols, arguments[0], [&](std::size_t group, const Terms& given) -> Terms {
      const Constructor constructor = constructors_of(member)[group];
      const Pairing cells = pairing(member, group);
      Terms fields = part(given, 0, cells.size());
      for (std::size_t i = 0, next_cell = cells.size(); i < cells.size(); ++i) {
        if (const auto inner = std::ranges::find(members, constructor.fields[i]); inner != members.end()) {
          fields[i] = ops::call(symbols, functions[inner - members.begin()], {given[i]})[0];
        } else if (cells[i] && lifts) {
          fields.push_back(new_cell(given[i], constructor.fields[i]));
        } else if (cells[i] && conversion == Conversion::keep_adjoints) {
          fields[i] = ops::read(symbols, given[next_cell++]);
        }
      }
      return {
          ops::construct(value.builder(), converters[number].object->results[0], constructor.name, fields)};
    });
  };
  const Terms functions = ops::recursive_closures(symbols, value.builder(), converters, convert_member);
  return ops::call(symbols, functions[0], {value})[0];
}

}  // namespace ingot::gradient
