// In-place append, as for a key-value cache: lets an output `concat(input, more)` share its input's memory,
// with `more` written into spare capacity.
//
//   cache: [n, 64] → concat(cache, row): [n + 1, 64]
//   becomes
//   cache: [capacity, 64], length: [0, n] → append(cache, row) at n: [capacity, 64]
//
// The input's dim along the axis becomes a new symbol, its capacity. Other readers see slices of the original
// lengths, which fusion folds into their indexing. The length is no longer a dim of the input, so a new input
// with no elements carries it. In an ordinary call the capacity equals the length, and the input and the
// output have their original shapes.
#include "transform/layout/appending.hpp"

#include "ir/ops/movement/append.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::passes {
namespace {

using graph::Node;
using graph::Term;
using graph::Value;

/// Returns a fresh name for both an input's capacity and the new input that carries its length.
std::string unused_name(const graph::Function& function, std::size_t input) {
  const std::vector<Dim> symbols = function.input_symbols();
  std::string name = function.input_names[input] + ".room";
  while (contains(symbols, Dim::symbol(name)) || contains(function.input_names, name)) name += "_";
  return name;
}

/// Moves the body into a new function whose growing inputs have capacities, and returns that function.
graph::Function with_capacities(graph::Function& function, const std::vector<Growth>& growths) {
  const std::vector<Value*> inputs = function.body->arguments();
  auto types = mapped(inputs, [](const Value* input) { return input->type(); });
  std::vector<std::string> names = function.input_names;
  for (const Growth& growth : growths) {
    names.push_back(unused_name(function, growth.input));
    const Dim length = types[growth.input].shape[growth.axis];
    types.push_back({DType::u8, {0, length}});
    types[growth.input].shape[growth.axis] =
        with_typical_size(Dim::symbol(names.back()), typical_size(length));
  }

  graph::Function widened{.name = function.name, .output_names = function.output_names};
  widened.variables = function.variables;
  graph::Block& body = *widened.body;
  graph::Builder builder(body);
  for (std::size_t i = 0; i < types.size(); ++i) widened.add_input(names[i], types[i]);
  graph::Terms views = builder.terms(body.arguments());
  for (const auto& [input, output, axis, added] : growths) {
    views[input] = ops::slice(views[input], axis, 0, inputs[input]->shape()[axis]);
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i]->replace_uses_with(views[i].value());
  for (const graph::Requirement& requirement : function.body->requirements()) body.require(requirement);
  while (!function.body->nodes().empty()) body.adopt(body.nodes().end(), function.body->nodes().front());
  return widened;
}

}  // namespace

std::vector<Growth> find_growths(const graph::Function& function) {
  const std::vector<Value*> inputs = function.body->arguments();
  const std::vector<Value*>& outputs = function.body->results();
  const std::vector<Dim> symbols = function.input_symbols();
  std::vector<Growth> growths;
  for (std::size_t output = 0; output < outputs.size(); ++output) {
    const Node* node = outputs[output]->producer();
    const auto* concat = node != nullptr ? node->as<ops::Concat>() : nullptr;
    if (concat == nullptr) continue;
    const std::size_t input = std::ranges::find(inputs, node->operand(0)) - inputs.begin();
    if (input == inputs.size() || std::ranges::count(growths, input, &Growth::input) > 0) continue;
    const Dim& length = inputs[input]->shape()[concat->axis];
    const Dim added = outputs[output]->shape()[concat->axis] - length;
    if (length.is_symbol() && (added.constant() > 0 || contains(symbols, added))) {
      growths.push_back({input, output, concat->axis, added});
    }
  }
  return growths;
}

void append_in_place(graph::Function& function) {
  const std::vector<Growth> growths = find_growths(function);
  if (growths.empty()) return;
  function = with_capacities(function, growths);
  graph::Block& body = *function.body;
  for (const auto& [input, output, axis, added] : growths) {
    Node& concat = *body.results()[output]->producer();
    graph::Builder builder(concat);
    const graph::Terms parts = builder.terms(concat.operands());
    const Term more = ops::concat(part(parts, 1, parts.size()), axis);
    const Dim length = parts[0].dim(axis);
    const Term whole = builder.add(ops::Append(axis, length), {builder.term(body.arguments()[input]), more});
    concat.result()->replace_uses_with(ops::slice(whole, axis, 0, length + added).value());
    body.nodes().back().set_operand(output, whole.value());
    body.erase(concat);
  }
}

std::vector<Tensor> with_lengths(std::vector<Tensor> inputs, const std::vector<Growth>& growths) {
  for (const Growth& growth : growths) {
    inputs.emplace_back(DType::u8, Integers{0, inputs[growth.input].shape()[growth.axis]}, nullptr);
  }
  return inputs;
}

}  // namespace ingot::passes
