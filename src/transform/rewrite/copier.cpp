#include "transform/rewrite/copier.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/objects.hpp"
#include "support/context.hpp"

namespace ingot::passes {

using graph::Block;
using graph::Node;

void Copier::copy_function(const graph::Function& source, graph::Function& copy) {
  copy.name = source.name;
  copy.output_names = source.output_names;
  copy.variables = source.variables;
  Terms inputs;
  for (graph::Value* input : source.body->arguments()) {
    const ValueType type{input->dtype(), remapped(input->shape()), input->type().object};
    const std::string& name = source.input_names[inputs.size()];
    inputs.push_back(values_.contains(input) ? remapped(input) : builder_.term(copy.add_input(name, type)));
  }
  builder_.yield(copy_block(*source.body, inputs));
}

Term Copier::remapped(graph::Value* value) const {
  const auto entry = values_.find(value);
  return entry != values_.end() ? entry->second : builder_.term(value);
}

Dim Copier::remapped(const Dim& dim) const {
  return substitute(dim, [&](const Atom& symbol) {
    const auto entry = dims_.find(symbol.name);
    return entry != dims_.end() ? std::optional(entry->second) : std::nullopt;
  });
}

Shape Copier::remapped(const Shape& shape) const {
  return mapped(shape, [&](const Dim& dim) { return remapped(dim); });
}

void Copier::define(const std::vector<graph::Value*>& values, const Terms& copies,
                    const std::vector<Dim>& symbols) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    values_[values[i]] = copies[i];
    for (std::int64_t axis = 0; axis < copies[i].rank() && !symbols.empty(); ++axis) {
      const Dim& dim = values[i]->shape()[axis];
      if (contains(symbols, dim)) dims_[dim.name()] = copies[i].dim(axis);
    }
  }
}

void Copier::require(const std::vector<graph::Requirement>& requirements) {
  builder_.origins.clear();
  for (const auto& [kind, dim, message] : requirements) {
    if (kind == graph::Requirement::Kind::zero) {
      builder_.require_equal(remapped(dim), 0, message);
    } else {
      builder_.require_at_most(0, remapped(dim), message);
    }
  }
}

Terms Copier::remapped(const std::vector<graph::Value*>& values) const {
  return mapped(values, [&](graph::Value* value) { return remapped(value); });
}

void Copier::copy(const Node& node) {
  builder_.origins = node.origins;
  define(node.results(), copy_node(node, remapped(node.operands())), node.op()->defined_symbols());
}

Terms Copier::copy_block(const Block& block, const Terms& arguments, const std::vector<Dim>& symbols) {
  define(block.arguments(), arguments, symbols);
  const graph::Origins outer = builder_.origins;
  auto requirements = graph::place_requirements(block);
  require(requirements[nullptr]);
  for (const Node& node : block.nodes()) {
    if (&node == &block.nodes().back()) break;
    copy(node);
    if (const auto due = requirements.find(&node); due != requirements.end()) require(due->second);
  }
  builder_.origins = outer;
  return remapped(block.results());
}

Terms Copier::copy_loop(const Node& node, const ops::Loop& loop, Terms operands) {
  const auto stacks = part(node.results(), operands.size(), node.results().size());
  const Dim count = remapped(loop.count);
  const auto body = [&](const Dim& iteration, const Terms& carried) {
    dims_[loop.counter.name()] = iteration;
    return copy_block(*node.regions()[0], carried, loop.joins);
  };
  if (!surely_at_most(count, 0)) return ops::loop(symbols_, count, operands, body, stacks.size());

  // A body that never runs need not type-check.
  for (const Dim& symbol : loop.stacks) dims_[symbol.name()] = 0;
  for (const graph::Value* stack : stacks) {
    const Term zero = ops::scalar_of(builder_, 0, stack->dtype());
    operands.push_back(ops::broadcast(zero, remapped(stack->shape())));
  }
  return operands;
}

Terms Copier::build_branches(const Node& node, Term choice, RegionBody body) const {
  if (node.as<ops::Match>() != nullptr) return ops::match(symbols_, choice, body);
  return ops::branch(symbols_, choice, [&] { return body(0, {}); }, [&] { return body(1, {}); });
}

Terms Copier::build_closures(const ops::Types& types, bool recursive, RegionBody body) const {
  const auto with_selves = [&](std::size_t number, const Terms& selves, const Terms& arguments) {
    return body(number, joined(selves, arguments));
  };
  if (recursive) return ops::recursive_closures(symbols_, builder_, types, with_selves);
  return mapped(count_from(0, std::ssize(types)), [&](std::size_t number) {
    return ops::closure(symbols_, builder_, types[number],
                        [&](const Terms& given) { return body(number, given); });
  });
}

Terms Copier::copy_on_objects(const Node& node, const Terms& operands) {
  if (const auto* data = node.as<ops::Construct>())
    return {ops::construct(builder_, data->type, data->constructor, operands)};
  if (const auto* cell = node.as<ops::Reference>()) return {ops::reference(operands[0], cell->content)};
  if (node.as<ops::Call>() != nullptr)
    return ops::call(symbols_, operands[0], part(operands, 1, operands.size()));
  if (node.as<ops::Read>() != nullptr) return {ops::read(symbols_, operands[0])};
  ops::write(operands[0], operands[1]);
  return {};
}

Terms Copier::copy_node(const Node& node, const Terms& operands) {
  const auto copy_region = [&](std::size_t number, const Terms& arguments) {
    return copy_block(*node.regions()[number], arguments, node.op()->region_symbols());
  };
  if (node.as<ops::Fused>() != nullptr) return copy_region(0, operands);
  if (node.as<ops::If>() != nullptr || node.as<ops::Match>() != nullptr)
    return build_branches(node, operands[0], copy_region);
  if (const auto* closure = node.as<ops::Closure>())
    return build_closures(closure->types, closure->recursive, copy_region);
  if (const auto* loop = node.as<ops::Loop>()) return copy_loop(node, *loop, operands);
  if (const auto* read = node.as<ops::ReadDim>()) {
    const Dim& symbol = read->symbol;
    dims_[symbol.name()] =
        ops::read_dims(symbols_, operands[0], symbol.range(), typical_size(symbol)).front();
    if (const Dim& bound = symbol.atom()->right; !bound.is_constant())
      builder_.require_at_most(remapped(symbol), remapped(bound), "a dim that is read is out of range");
    return {};
  }
  if (node.as<ops::OnObjects>() != nullptr) return copy_on_objects(node, operands);
  const auto build = [&]() -> Term {
    if (const auto* map = node.as<ops::Map>()) return map->function(operands);
    return builder_.add(graph::map_dims(*node.op(), [&](const Dim& dim) { return remapped(dim); }), operands);
  };
  if (node.origins.empty()) return {build()};
  return {in_context([&] { return "node " + quote(node.origins.front()); }, build)};
}

}  // namespace ingot::passes
