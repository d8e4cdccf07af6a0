// The reverse sweep visits nodes from last to first, and applies the gradient rule of each operator that an
// adjoint reaches. A branch saves nothing: its reverse takes the same branch and recomputes it.
#include "transform/gradient/sweep.hpp"

#include <ranges>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::gradient {

using graph::Block;
using graph::Node;
using graph::Value;

void Adjoints::add(Value* value, Term adjoint) {
  const auto [sum, is_first] = sums_.try_emplace(value, adjoint);
  if (is_first) {
    order_.push_back(value);
  } else {
    sum->second = sum->second + adjoint;
  }
}

Term Adjoints::take(const Value* value) {
  const auto sum = sums_.extract(value);
  return sum ? sum.mapped() : Term();
}

std::vector<std::pair<Value*, Term>> Adjoints::take_all() {
  std::vector<std::pair<Value*, Term>> rest;
  for (Value* value : order_) {
    if (const Term adjoint = take(value)) rest.emplace_back(value, adjoint);
  }
  return rest;
}

Values ReverseBuilder::active(Values values) const {
  std::erase_if(values, [&](const Value* value) { return !activity_.is_active(value); });
  return values;
}

void ReverseBuilder::send(Adjoints& adjoints, Value* value, Term adjoint) const {
  if (adjoint && activity_.is_active(value))
    adjoints.add(value, ops::with_shape(adjoint, remapped(value).shape()));
}

Term ReverseBuilder::take_or_zeros(Adjoints& adjoints, Value* value) const {
  const Term adjoint = adjoints.take(value);
  return adjoint ? adjoint : full(builder(), remapped(value).type(), 0);
}

Terms ReverseBuilder::record(const Block& block, const Terms& arguments, const std::vector<Dim>& symbols) {
  recording_.insert(&block);
  Terms results = copy_block(block, arguments, symbols);
  recording_.erase(&block);
  return results;
}

Terms ReverseBuilder::copy_node(const Node& node, const Terms& operands) {
  if (node.as<ops::Loop>() != nullptr && activity_.is_active(node) && recording_.contains(&node.block()))
    return record_loop(node, operands);
  return Copier::copy_node(node, operands);
}

void ReverseBuilder::backpropagate(const Block& block, Adjoints& adjoints) {
  for (const Node& node : std::views::reverse(block.nodes())) backpropagate(node, adjoints);
}

void ReverseBuilder::backpropagate(const Node& node, Adjoints& adjoints) {
  const Terms seeds = mapped(node.results(), [&](const Value* result) { return adjoints.take(result); });
  if (std::ranges::none_of(seeds, &Term::operator bool)) return;
  const graph::Origins outer = std::exchange(builder().origins, node.origins);
  if (node.regions().empty()) {
    reverse_operator(node, seeds[0], adjoints);
  } else if (node.as<ops::Loop>() != nullptr) {
    reverse_loop(node, seeds, adjoints);
  } else {
    reverse_branches(node, seeds, adjoints);
  }
  builder().origins = outer;
}

void ReverseBuilder::reverse_operator(const Node& node, Term adjoint, Adjoints& adjoints) {
  const graph::Op op = graph::map_dims(*node.op(), [&](const Dim& dim) { return remapped(dim); });
  Terms gradients;
  try {
    gradients = op->gradient(remapped(node.operands()), remapped(node.result()), adjoint);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    throw MissingRule{fmt::format("cannot differentiate {}: {}", describe(node), error.what())};
  }
  for (std::size_t i = 0; i < gradients.size(); ++i) send(adjoints, node.operand(i), gradients[i]);
}

void ReverseBuilder::reverse_branches(const Node& node, const Terms& seeds, Adjoints& adjoints) {
  const Values outer = active(ops::captures_of(node).values);
  const auto reverse = [&](std::size_t number, const Terms& arguments) {
    const Block& branch = *node.regions()[number];
    record(branch, arguments, node.op()->region_symbols());
    Adjoints inner;
    for (std::size_t i = 0; i < seeds.size(); ++i) send(inner, branch.results()[i], seeds[i]);
    backpropagate(branch, inner);
    return mapped(outer, [&](Value* value) { return take_or_zeros(inner, value); });
  };
  const Terms gradients = build_branches(node, remapped(node.operand(0)), reverse);
  for (std::size_t i = 0; i < outer.size(); ++i) send(adjoints, outer[i], gradients[i]);
}

}  // namespace ingot::gradient
