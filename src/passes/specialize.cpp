// Copies a function through the builder with some symbols replaced. Types are inferred afresh, so shape
// arithmetic folds, settled branches go, and requirements that now fail are errors.
#include "ops/control.hpp"
#include "ops/elementwise.hpp"
#include "ops/movement.hpp"
#include "passes/passes.hpp"

namespace ingot::passes {
namespace {

using graph::Block;
using graph::Node;
using graph::Term;
using graph::Terms;

class Copier {
 public:
  Copier(const graph::Function& source, graph::Function& copy,
         const std::map<std::string, std::int64_t>& dims)
      : builder_(*copy.body), fresh_(copy), dims_(dims.begin(), dims.end()) {
    copy.name = source.name;
    copy.output_names = source.output_names;
    Terms inputs;
    for (const graph::Value* input : source.body->arguments()) {
      const TensorType type{input->dtype(),
                            mapped(input->shape(), [&](const Dim& dim) { return image(dim); })};
      inputs.push_back(builder_.term(copy.add_input(source.input_names[inputs.size()], type)));
    }
    builder_.yield(copy_block(*source.body, inputs));
  }

 private:
  Dim image(const Dim& dim) const {
    return substitute(dim, [&](const Atom& symbol) {
      const auto entry = dims_.find(symbol.name);
      return entry != dims_.end() ? std::optional(entry->second) : std::nullopt;
    });
  }

  /// Notes the copies of values, and of the dims that `joins` stood for.
  void define(const std::vector<graph::Value*>& values, const Terms& copies, const std::vector<Dim>& joins) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values_[values[i]] = copies[i];
      for (std::int64_t axis = 0; axis < copies[i].rank() && !joins.empty(); ++axis) {
        const Dim& dim = values[i]->shape()[axis];
        if (contains(joins, dim)) dims_[dim.name()] = copies[i].dim(axis);
      }
    }
  }

  void require(const std::vector<graph::Requirement>& requirements) {
    builder_.origins.clear();
    for (const auto& [kind, dim, message] : requirements) {
      if (kind == graph::Requirement::Kind::zero) {
        builder_.require_equal(image(dim), 0, message);
      } else {
        builder_.require_at_most(0, image(dim), message);
      }
    }
  }

  Terms copy_block(const Block& block, const Terms& arguments, const std::vector<Dim>& joins = {}) {
    define(block.arguments(), arguments, joins);
    const graph::Origins outer = builder_.origins;
    auto requirements = graph::place_requirements(block);
    require(requirements[nullptr]);
    for (const Node& node : block.nodes()) {
      if (&node == &block.nodes().back()) break;
      builder_.origins = node.origins;
      define(node.results(), copy_node(node), node.op()->defined_symbols());
      if (const auto due = requirements.find(&node); due != requirements.end()) require(due->second);
    }
    builder_.origins = outer;
    return copies_of(block.results());
  }

  Terms copies_of(const std::vector<graph::Value*>& values) const {
    return mapped(values, [&](const graph::Value* value) { return values_.at(value); });
  }

  Terms copy_loop(const Node& node, const ops::Loop& loop, Terms operands) {
    const auto stacks = part(node.results(), operands.size(), node.results().size());
    const Dim count = image(loop.count);
    const auto body = [&](const Dim& turn, const Terms& carried) {
      dims_[loop.turn.name()] = turn;
      return copy_block(*node.regions()[0], carried, loop.joins);
    };
    if (!surely_at_most(count, 0)) return ops::loop(fresh_, count, operands, body, stacks.size());

    // A body that never runs need not type-check.
    for (const Dim& symbol : loop.stacks) dims_[symbol.name()] = 0;
    for (const graph::Value* stack : stacks) {
      const Term zero = ops::scalar_of(builder_, 0, stack->dtype());
      operands.push_back(
          ops::broadcast(zero, mapped(stack->shape(), [&](const Dim& dim) { return image(dim); })));
    }
    return operands;
  }

  Terms copy_node(const Node& node) {
    const Terms operands = copies_of(node.operands());
    const auto& regions = node.regions();
    if (node.as<ops::Fused>() != nullptr) return copy_block(*regions[0], operands);
    if (node.as<ops::If>() != nullptr) {
      return ops::branch(
          fresh_, operands[0], [&] { return copy_block(*regions[0], {}); },
          [&] { return copy_block(*regions[1], {}); });
    }
    if (const auto* loop = node.as<ops::Loop>()) return copy_loop(node, *loop, operands);
    if (const auto* read = node.as<ops::ReadDim>()) {
      dims_[read->symbol.name()] = ops::read_dims(fresh_, operands[0], read->symbol.range()).front();
      return {};
    }
    try {
      if (const auto* map = node.as<ops::Map>()) return {map->function(operands)};
      return {
          builder_.add(graph::map_dims(*node.op(), [&](const Dim& dim) { return image(dim); }), operands)};
    } catch (const InternalError&) {
      throw;
    } catch (const Error& error) {
      if (node.origins.empty()) throw;
      fail("node {}: {}", quote(node.origins.front()), error.what());
    }
  }

  graph::Builder builder_;
  ops::FreshSymbols fresh_;
  std::unordered_map<std::string, Dim> dims_;
  std::unordered_map<const graph::Value*, Term> values_;
};

}  // namespace

graph::Function specialize(const graph::Function& function, const std::map<std::string, std::int64_t>& dims) {
  graph::Function copy;
  const Copier copier(function, copy, dims);
  return copy;
}

}  // namespace ingot::passes
