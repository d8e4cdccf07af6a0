#include "transform/training/weights.hpp"

namespace ingot::training {
namespace {

/// Checks a value against the type of a weight or an input, and binds that type's symbols to the value's
/// dims.
void check_and_bind_dims(const std::string& name, const ValueType& type, const Tensor& value,
                         passes::Copier& copier) {
  ValueType fitted = type;
  for (std::size_t axis = 0; axis < std::min(type.rank(), value.shape().size()); ++axis) {
    Dim& dim = fitted.shape[axis];
    if (copier.remapped(dim).is_symbol()) copier.replace(dim, value.shape()[axis]);
    dim = copier.remapped(dim);
  }
  if (fitted != value.type())
    fail("weight {} is {}, and cannot be given {}", quote(name), fitted, value.type());
}

}  // namespace

void for_each_weight(const graph::Function& function,
                     FunctionRef<void(const graph::Node&, const ops::Constant&)> visit) {
  for (const graph::Node* node : all_nodes(*function.body)) {
    const auto* constant = node->as<ops::Constant>();
    if (constant != nullptr && !constant->weight.empty()) visit(*node, *constant);
  }
}

Weights weights_of(const graph::Function& function) {
  Weights weights;
  for_each_weight(function, [&](const graph::Node&, const ops::Constant& constant) {
    const auto [entry, is_new] = weights.emplace(constant.weight, constant.value);
    if (!is_new && entry->second != constant.value)
      fail("two different weights are named {}", quote(constant.weight));
  });
  return weights;
}

std::map<std::string, std::string> roles_of(const graph::Function& function) {
  std::map<std::string, std::string> roles;
  for_each_weight(function, [&](const graph::Node&, const ops::Constant& constant) {
    std::string& role = roles[constant.weight];
    if (!constant.role.empty()) role = constant.role;
  });
  return roles;
}

std::string changed_by(const std::string& output) {
  constexpr std::string_view suffix = ".next";
  return output.ends_with(suffix) ? output.substr(0, output.size() - suffix.size()) : "";
}

graph::Function with_weights(const graph::Function& function, const Weights& weights) {
  graph::Function copy;
  graph::Builder builder(*copy.body);
  ops::FreshSymbols symbols(copy);
  WeightReplacer copier(builder, symbols);

  std::map<std::string, ValueType> types;
  for (const auto& [name, value] : weights_of(function)) types.emplace(name, value.type());
  const std::vector<graph::Value*> inputs = function.body->arguments();
  for (std::size_t i = 0; i < inputs.size(); ++i) types.emplace(function.input_names[i], inputs[i]->type());
  const std::map<std::string, std::string> roles = roles_of(function);
  for (const auto& [name, value] : weights) {
    if (!types.contains(name)) fail("the program has no weight or input {}", quote(name));
    check_and_bind_dims(name, types.at(name), value, copier);
    const std::string_view role = roles.contains(name) ? roles.at(name) : ops::role::parameter;
    copier.replacements[name] = builder.add(ops::Constant(value, name, role));
  }

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::string& name = function.input_names[i];
    if (weights.contains(name)) copier.replace(inputs[i], copier.replacements.at(name));
  }
  copier.copy_function(function, copy);
  std::erase_if(copy.variables, [&](const auto& variable) { return weights.contains(variable.first); });
  return copy;
}

graph::Terms WeightReplacer::copy_node(const graph::Node& node, const graph::Terms& operands) {
  const auto* constant = node.as<ops::Constant>();
  const auto found = constant != nullptr ? replacements.find(constant->weight) : replacements.end();
  return found != replacements.end() ? graph::Terms{found->second} : Copier::copy_node(node, operands);
}

}  // namespace ingot::training
