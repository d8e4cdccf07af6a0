#include "ir/ops/formula/lifting.hpp"

#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/movement/view.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::ops {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;

[[noreturn]] void refuse(const Node& node) {
  fail("a formula cannot compute {} for each value of its indices; it takes elementwise operators on scalars",
       node.op()->name());
}

/// Gathers from `x` along the axes `gathered_labels`, with one tensor of `positions` for each.
Indexed gathered(const IndexSpace& space, const Indexed& x, const Labels& gathered_labels,
                 const std::vector<Indexed>& positions) {
  Labels varying;
  for (const Indexed& position : positions) varying = united(varying, position.labels);
  const Labels shared = among(varying, x.labels);
  if (positions.size() == 1 && shared.empty()) {
    const std::int64_t axis = x.axes_of(gathered_labels)[0];
    return {gather(x.term, positions[0].term, axis),
            joined(joined(part(x.labels, 0, axis), varying), part(x.labels, axis + 1, x.labels.size()))};
  }
  varying = united(shared, varying);
  const Terms coordinates = mapped(positions, [&](const Indexed& position) {
    const Term everywhere = cast(space.spread(position, varying).arranged(varying), DType::i64);
    return reshape(everywhere, joined(everywhere.shape(), {1}));
  });
  const Labels rest = without(x.labels, joined(shared, gathered_labels));
  return {gather_points(x.arranged(joined(joined(shared, gathered_labels), rest)),
                        concat(coordinates, std::ssize(varying)), std::ssize(shared)),
          joined(varying, rest)};
}

}  // namespace

void VaryingSymbols::note(const Node& node) {
  const auto* reading = node.as<ReadDim>();
  if (reading == nullptr || contains(symbols, reading->symbol)) return;
  symbols.push_back(reading->symbol);
  scalars.push_back(node.operand(0));
}

bool VaryingSymbols::occur_in(const std::vector<Dim>& dims) const {
  std::vector<Dim> used;
  for (const Dim& dim : dims) collect_symbols(dim, used);
  return std::ranges::any_of(
      used, [&](const Dim& symbol) { return contains(indices, symbol) || contains(symbols, symbol); });
}

std::optional<Subscript> affine_subscript(Term element, std::int64_t axis, const VaryingSymbols& variables) {
  const auto value = symbolic_values(element.operand(axis + 1));
  if (!value) return std::nullopt;
  Subscript subscript{value->front(), {}, element.operand(0).dim(axis), element.made_by<Element>()->text};
  for (const Dim& index : variables.indices) {
    const auto step = stride_along(subscript.start, index);
    if (!step || variables.occur_in({*step})) return std::nullopt;
    subscript.steps.push_back(*step);
    subscript.start = subscript.start - *step * index;
  }
  return variables.occur_in({subscript.start}) ? std::nullopt : std::optional(subscript);
}

Lifter::Lifter(graph::Builder& builder, VaryingSymbols variables, const IndexSpace& space, const Block& code)
    : builder_(builder), variables_(std::move(variables)), space_(space) {
  enter(code);
}

void Lifter::enter(const Block& block) {
  blocks_.push_back(&block);
  for (const Node& node : block.nodes()) {
    // A symbol that has a range would need a check for each point.
    for (const Dim& symbol : node.op()->defined_symbols()) {
      if (symbol.range() != Range()) refuse(node);
    }
    variables_.note(node);
    if (has_effects(node)) lift_node(node);  // throws, unless it calls a pure function
  }
  for (const graph::Requirement& requirement : block.requirements()) {
    if (variables_.occur_in({requirement.dim}))
      fail("a formula cannot check this for each value of its indices: {}", requirement.message);
    builder_.block().require(requirement);
  }
}

bool Lifter::is_inside(Term term) const {
  const Node* node = term.value()->producer();
  return node != nullptr && contains(blocks_, &node->block());
}

Indexed Lifter::lift(Term scalar) {
  const Value* value = scalar.value();
  if (const auto argument = arguments_.find(value); argument != arguments_.end()) return argument->second;
  if (!is_inside(scalar)) return {scalar};
  const Node* node = value->producer();
  const std::vector<Value*> results = node->results();
  return lift_node(*node)[std::ranges::find(results, value) - results.begin()];
}

Lifter::Lifted Lifter::lift_all(const std::vector<Value*>& values) {
  return mapped(values, [&](Value* value) { return lift(builder_.term(value)); });
}

const Lifter::Lifted& Lifter::lift_node(const Node& node) {
  if (const auto known = results_.find(&node); known != results_.end()) return known->second;
  Lifted lifted = node.as<If>() != nullptr     ? lift_branches(node)
                  : node.as<Call>() != nullptr ? lift_call(node)
                                               : Lifted{lift_operator(node)};
  return results_[&node] = std::move(lifted);
}

Lifter::Lifted Lifter::lift_block(const Block& block, const Lifted& arguments) {
  for (std::size_t i = 0; i < arguments.size(); ++i) arguments_[block.arguments()[i]] = arguments[i];
  enter(block);
  Lifted results = lift_all(block.results());
  blocks_.pop_back();
  for (const Node& node : block.nodes()) results_.erase(&node);  // the next call has other arguments
  return results;
}

Lifter::Lifted Lifter::lift_branches(const Node& node) {
  const Indexed condition = lift(builder_.term(node.operand(0)));
  const Lifted if_false = lift_block(*node.regions()[1], {});
  Lifted chosen = lift_block(*node.regions()[0], {});
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (!node.results()[i]->shape().empty()) refuse(node);
    chosen[i] = space_.map(select, {condition, chosen[i], if_false[i]});
  }
  return chosen;
}

Lifter::Lifted Lifter::lift_call(const Node& node) {
  const Term callee = builder_.term(node.operand(0));
  const auto* closure = callee.made_by<Closure>();
  if (closure == nullptr || closure->recursive || !closure->opened.empty())
    fail("a formula can call only a known function that is not recursive, with arguments of known shapes");
  return lift_block(body_of(callee), lift_all(part(node.operands(), 1, node.operands().size())));
}

Indexed Lifter::lift_operator(const Node& node) {
  if (node.results().size() != 1 || !node.regions().empty() || has_effects(node)) refuse(node);
  if (node.as<Element>() != nullptr) return lift_element(builder_.term(node.result()));
  const bool is_scalar = node.result()->shape().empty();
  if (variables_.occur_in(dims_of(*node.op()))) {
    const auto* numbers = node.as<Dims>();
    if (numbers == nullptr || !is_scalar) refuse(node);
    const Indexed value = lift_dim(numbers->values.front());
    return {cast(value.term, numbers->dtype), value.labels};
  }
  const Lifted operands = lift_all(node.operands());
  if (std::ranges::all_of(operands, [](const Indexed& x) { return x.labels.empty(); }))
    return {builder_.add(node.op(), mapped(operands, [](const Indexed& x) { return x.term; }))};
  if (!is_scalar) refuse(node);
  if (node.as<Elementwise>() != nullptr) return space_.map(node.op(), operands);
  const auto* composite = node.as<Composite>();
  if (composite == nullptr) refuse(node);
  const auto lowered =
      builder_.region(node.operand_types(), [&](const Terms& x) { return composite->lower(x); });
  const Indexed result = lift_block(*lowered, operands).front();
  for (const Value* argument : lowered->arguments()) arguments_.erase(argument);
  return result;
}

Indexed Lifter::lift_element(Term element) {
  Indexed tensor = lift(element.operand(0));
  if (!tensor.labels.empty()) return tensor;  // a scalar, which takes no subscripts
  // An axis with a non-affine subscript stays whole in the view, under the negative label `~axis`, and is
  // gathered later.
  const std::int64_t rank = tensor.term.rank();
  const auto subscripts = mapped(
      count_from(0, rank), [&](std::int64_t axis) { return affine_subscript(element, axis, variables_); });
  Labels labels;
  Labels gathered_labels;
  Lifted positions;
  for (const std::int64_t axis : count_from(0, rank)) {
    if (const auto& subscript = subscripts[axis]) {
      Labels own = space_.order;
      std::erase_if(own, [&](std::int64_t label) { return subscript->steps[label] == 0; });
      labels = united(labels, own);
    } else {
      labels.push_back(~axis);
      gathered_labels.push_back(~axis);
      positions.push_back(lift(element.operand(axis + 1)));
    }
  }
  View view;
  for (const std::int64_t label : labels)
    view.shape.push_back(label < 0 ? tensor.term.dim(~label) : space_.extents[label]);
  for (const std::int64_t axis : count_from(0, rank)) {
    const auto& subscript = subscripts[axis];
    view.starts.push_back(subscript ? subscript->start : 0);
    for (const std::int64_t label : labels)
      view.steps.push_back(subscript && label >= 0 ? subscript->steps[label] : Dim(label == ~axis ? 1 : 0));
  }
  const Indexed viewed{builder_.add(std::move(view), {tensor.term}), labels};
  return gathered_labels.empty() ? viewed : gathered(space_, viewed, gathered_labels, positions);
}

Indexed Lifter::lift_dim(const Dim& dim) {
  const auto number = [&](const Dim& value) { return Indexed{scalar_of(builder_, value, DType::i64)}; };
  if (!variables_.occur_in({dim})) return number(dim);
  Indexed sum = number(dim.constant_term());
  for (const Monomial& monomial : dim.terms()) {
    Indexed term = number(monomial.coefficient);
    for (const auto& atom : monomial.factors) {
      const bool varies = variables_.occur_in({Dim(atom)});
      term = space_.map(multiply, {term, varies ? lift_atom(*atom) : number(Dim(atom))});
    }
    sum = space_.map(add, {sum, term});
  }
  return sum;
}

Indexed Lifter::lift_atom(const Atom& atom) {
  if (atom.kind == Atom::Kind::symbol) {
    const auto index_in = [&](const std::vector<Dim>& symbols) -> std::int64_t {
      return std::ranges::find(symbols, atom.name, &Dim::name) - symbols.begin();
    };
    const std::int64_t label = index_in(variables_.indices);
    if (label == std::ssize(variables_.indices))
      return lift(builder_.term(variables_.scalars[index_in(variables_.symbols)]));
    return {iota(builder_, space_.extents[label]), {label}};
  }
  const Indexed left = lift_dim(atom.left);
  const Indexed right = lift_dim(atom.right);
  const auto apply = [&](const Function& function, const Indexed& x) {
    return space_.map(function, {x, right});
  };
  if (atom.kind == Atom::Kind::minimum) return apply(minimum, left);
  if (atom.kind == Atom::Kind::maximum) return apply(maximum, left);
  // Division of dims rounds down, but the `divide` operator rounds toward zero.
  Indexed modulus = apply(remainder, apply(add, apply(remainder, left)));
  if (atom.kind == Atom::Kind::remainder) return modulus;
  return apply(divide, space_.map(subtract, {left, modulus}));
}

}  // namespace ingot::ops
