// The driver of differentiation. It partially evaluates the function, which removes helper functions and
// local references, and runs activity analysis. If no object is active, one reverse pass (sweep.hpp) builds
// the gradients. Otherwise the program records a tape at run time (tape.cpp).
#include "transform/gradient/differentiate.hpp"

#include "transform/gradient/sweep.hpp"
#include "transform/passes.hpp"

namespace ingot::gradient {
namespace {

using graph::Block;
using graph::Function;

/// Returns a partially evaluated copy of the function.
Function evaluated(const Function& function) {
  Function copy = passes::copy_of(function);
  passes::split_random_keys(copy);  // so that the reverse pass draws the same numbers again
  passes::evaluate_partially(copy);
  passes::eliminate_dead_code(copy);
  return copy;
}

Values variables_of(const Function& function, const std::vector<std::string>& wrt) {
  if (wrt.empty()) fail("a gradient needs at least one input to be taken with respect to");
  const std::vector<std::string>& names = function.input_names;
  const Values inputs = function.body->arguments();
  return mapped(wrt, [&](const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
      fail("there is no input {}; the inputs are {}", quote(name), join(mapped(names, quote)));
    if (std::ranges::count(wrt, name) > 1) fail("the gradient for input {} is asked for twice", quote(name));
    graph::Value* input = inputs[found - names.begin()];
    if (!is_float_tensor(input->type()) && float_slots_in(input->type()).empty())
      fail("input {} is {}, and only floats have gradients", quote(name), input->type());
    return input;
  });
}

void check_result(const Function& function, std::size_t of) {
  const Values& results = function.body->results();
  if (of >= results.size()) fail("there is no output {} to differentiate, among {}", of, results.size());
  const ValueType& type = results[of]->type();
  if (!is_float_tensor(type) || type.elements() != 1) {
    fail("a gradient needs a single float, but output {} is {}{}", quote(function.output_names[of]), type,
         is_float_tensor(type) ? "; sum it or take its mean" : "");
  }
}

std::vector<std::string> output_names(const Function& function, const std::vector<std::string>& wrt,
                                      std::size_t of) {
  std::vector<std::string> names = function.output_names;
  for (const std::string& input : wrt) {
    std::string name = fmt::format("d{}_d{}", function.output_names[of], input);
    while (contains(names, name)) name += '_';
    names.push_back(name);
  }
  return names;
}

/// Reorders (results..., gradients...) to (result `of`, gradients..., other results...).
template <class Item>
std::vector<Item> in_order(std::vector<Item> items, std::size_t results, std::size_t of) {
  std::rotate(items.begin(), items.begin() + of, items.begin() + of + 1);
  std::rotate(items.begin() + 1, items.begin() + results, items.end());
  return items;
}

Terms differentiate_directly(graph::Builder& builder, ops::FreshSymbols& symbols, const Block& body,
                             const Terms& inputs, const Activity& activity, const Values& variables,
                             std::size_t result) {
  ReverseBuilder reverser(builder, symbols, activity);
  const Terms outputs = reverser.record(body, inputs);
  Adjoints adjoints;
  reverser.send(adjoints, body.results()[result], full(builder, outputs[result].type(), 1));
  reverser.backpropagate(body, adjoints);
  return joined(outputs, mapped(variables, [&](graph::Value* variable) {
                  return reverser.take_or_zeros(adjoints, variable);
                }));
}

}  // namespace

Function differentiate(const Function& function, const std::vector<std::string>& wrt, std::size_t of) {
  const Function source = evaluated(function);
  const Block& body = *source.body;
  const Values variables = variables_of(source, wrt);
  check_result(source, of);
  const Activity activity(body, variables, body.results()[of]);

  Function derived{.name = source.name, .variables = source.variables};
  derived.output_names = in_order(output_names(source, wrt, of), body.results().size(), of);
  graph::Builder builder(*derived.body);
  ops::FreshSymbols symbols(derived);
  Terms inputs;
  for (const graph::Value* input : body.arguments())
    inputs.push_back(builder.term(derived.add_input(source.input_names[inputs.size()], input->type())));

  const auto method = needs_tape(body, activity) ? differentiate_with_tape : differentiate_directly;
  try {
    builder.yield(
        in_order(method(builder, symbols, body, inputs, activity, variables, of), body.results().size(), of));
  } catch (const MissingRule& missing) {
    throw Error(missing.message);
  }
  passes::eliminate_dead_code(derived);
  return derived;
}

}  // namespace ingot::gradient
