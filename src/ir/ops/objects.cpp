#include "ir/ops/objects.hpp"

#include <unordered_set>

#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;
using Kind = ObjectType::Kind;

/// Replaces each `?` dim with `fresh()`.
Types open(Types types, FreshDim fresh) {
  for (ValueType& type : types) {
    for (Dim& dim : type.shape) dim = dim == unknown_dim() ? fresh() : dim;
  }
  return types;
}

/// Replaces each `?` dim with a new symbol, which is appended to `opened`.
Types open(const Types& types, FreshSymbols& symbols, std::vector<Dim>& opened) {
  return open(types, [&] { return opened.emplace_back(symbols.next()); });
}

const ObjectType& expect_object(const Inference& operands, const ValueType& type, Kind kind) {
  constexpr std::array wanted{"a value of a data type", "a function", "a reference"};
  const ObjectType* object = object_of(type, kind);
  if (object == nullptr)
    operands.expect(false, fmt::format("{} is not {}", type, wanted[static_cast<std::size_t>(kind)]));
  return *object;
}

const ObjectType& expect_first(const Inference& operands, Kind kind) {
  operands.expect(!operands.operands().empty(), "it has no operand");
  return expect_object(operands, operands[0], kind);
}

void expect_conforming(const Inference& operands, const Types& given, const Types& wanted) {
  if (!std::ranges::equal(given, wanted, conforms))
    operands.expect(false, fmt::format("{} cannot stand for {}", given, wanted));
}

void expect_arguments(const Inference& operands, const Block& region, const Types& wanted) {
  if (const Types given = types_of(region.arguments()); given != wanted)
    operands.expect(false, fmt::format("a region takes {} where it should take {}", given, wanted));
}

Types opened_results(const Inference& operands, const ObjectType& object, const std::vector<Dim>& opened) {
  return with_listed_symbols(operands, opened, [&](FreshDim fresh) { return open(object.results, fresh); });
}

/// Applies `with_shape` to each value. A value of the wrong rank is left for the type rule to report.
Terms conformed(Terms values, const Types& wanted) {
  for (std::size_t i = 0; i < std::min(values.size(), wanted.size()); ++i) {
    if (values[i].type().rank() == wanted[i].rank()) values[i] = with_shape(values[i], wanted[i].shape);
  }
  return values;
}

Terms add_node(graph::Builder& builder, auto op, const Terms& operands, graph::Regions regions = {}) {
  return builder.terms(
      builder.insert(std::make_shared<decltype(op)>(std::move(op)), operands, std::move(regions)).results());
}

Terms add_closures(FreshSymbols& symbols, graph::Builder& builder, Closure op,
                   FunctionRef<Terms(std::size_t, const Terms&)> body) {
  graph::Regions regions;
  for (const ValueType& type : op.types) {
    const Types arguments =
        joined(part(op.types, 0, op.selves()), open(type.object->parameters, symbols, op.opened));
    regions.push_back(builder.region(arguments, [&](const Terms& given) {
      return conformed(body(regions.size(), given), type.object->results);
    }));
  }
  return add_node(builder, std::move(op), {}, std::move(regions));
}

class CaptureFinder {
 public:
  Captures find(const Node& node) && {
    visit_regions(node);
    std::erase_if(found_.symbols, [&](const Dim& symbol) { return inner_symbols_.contains(symbol.name()); });
    return std::move(found_);
  }

 private:
  void define(const std::vector<Dim>& symbols) {
    for (const Dim& symbol : symbols) {
      inner_symbols_.insert(symbol.name());
      collect_symbols(symbol.atom()->right, found_.symbols);
    }
  }

  void visit_regions(const Node& owner) {
    define(owner.op()->region_symbols());
    for (const auto& region : owner.regions()) {
      for (const Value* argument : region->arguments()) seen_.insert(argument);
      for (const graph::Requirement& requirement : region->requirements())
        collect_symbols(requirement.dim, found_.symbols);
      for (const Node& node : region->nodes()) visit(node);
    }
  }

  void visit(const Node& node) {
    for (Value* operand : node.operands()) {
      if (seen_.insert(operand).second) found_.values.push_back(operand);
    }
    collect_symbols(node, found_.symbols);
    define(node.op()->defined_symbols());
    visit_regions(node);
    for (const Value* result : node.results()) seen_.insert(result);
  }

  Captures found_;
  std::unordered_set<const Value*> seen_;
  std::unordered_set<std::string> inner_symbols_;
};

}  // namespace

Types Closure::infer(Inference& operands) const {
  operands.expect_operands(0, types.size());
  return with_listed_symbols(operands, opened, [&](FreshDim fresh) {
    for (std::size_t i = 0; i < types.size(); ++i) {
      const ObjectType& function = expect_object(operands, types[i], Kind::function);
      const Block& body = *operands.regions()[i];
      expect_arguments(operands, body, joined(part(types, 0, selves()), open(function.parameters, fresh)));
      expect_conforming(operands, types_of(body.results()), function.results);
    }
    return types;
  });
}

Types Call::infer(Inference& operands) const {
  const Types& given = operands.operands();
  operands.expect_operands(given.size());
  const ObjectType& function = expect_first(operands, Kind::function);
  expect_conforming(operands, part(given, 1, given.size()), function.parameters);
  return opened_results(operands, function, opened);
}

std::size_t Construct::number() const {
  const std::vector<Constructor> constructors = constructors_of(type);
  const auto found = std::ranges::find(constructors, constructor, &Constructor::name);
  if (found == constructors.end()) fail("{} has no constructor {}", type, spell_name(constructor));
  return found - constructors.begin();
}

Types Construct::infer(Inference& operands) const {
  operands.expect_operands(operands.operands().size());
  expect_object(operands, type, Kind::data);
  expect_conforming(operands, operands.operands(), constructors_of(type)[number()].fields);
  return {type};
}

Types Match::infer(Inference& operands) const {
  expect_first(operands, Kind::data);
  const std::vector<Constructor> constructors = constructors_of(operands[0]);
  operands.expect(!constructors.empty(), "the type has no constructor");
  operands.expect_operands(1, constructors.size());
  with_listed_symbols(operands, opened, [&](FreshDim fresh) {
    for (std::size_t i = 0; i < constructors.size(); ++i)
      expect_arguments(operands, *operands.regions()[i], open(constructors[i].fields, fresh));
    return Types();
  });
  return with_listed_symbols(operands, joins,
                             [&](FreshDim fresh) { return join_branches(operands.regions(), fresh); });
}

Types Reference::infer(Inference& operands) const {
  operands.expect_operands(1);
  expect_conforming(operands, operands.operands(), {closed(content)});
  return {reference_type(content)};
}

Types Read::infer(Inference& operands) const {
  operands.expect_operands(1);
  return opened_results(operands, expect_first(operands, Kind::reference), opened);
}

Types Write::infer(Inference& operands) const {
  operands.expect_operands(2);
  expect_conforming(operands, {operands[1]}, expect_first(operands, Kind::reference).results);
  return {};
}

bool ends_block(const Node& node) {
  const Block& block = node.block();
  if (&*std::next(node.position()) != &block.nodes().back() || node.results() != block.results())
    return false;
  return block.requirements().empty() || !graph::place_requirements(block).contains(&node);
}

const Block& body_of(Term function) {
  const Node& definition = *function.value()->producer();
  const std::vector<Value*> functions = definition.results();
  return *definition.regions()[std::ranges::find(functions, function.value()) - functions.begin()];
}

Captures captures_of(const Node& node) { return CaptureFinder().find(node); }

Term with_shape(Term x, const Shape& shape) {
  Shape wanted = x.shape();
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    if (shape.at(axis) == unknown_dim() || shape[axis] == wanted[axis]) continue;
    x.builder().require_equal(wanted[axis], shape[axis],
                              fmt::format("{} is not {}", x.type(), ValueType{x.dtype(), shape}));
    wanted[axis] = shape[axis];
  }
  return wanted == x.shape() ? x : reshape(x, wanted);
}

Term closure(FreshSymbols& symbols, graph::Builder& builder, const ValueType& type,
             FunctionRef<Terms(const Terms&)> body) {
  Closure op;
  op.types = {type};
  return add_closures(symbols, builder, op,
                      [&](std::size_t, const Terms& arguments) { return body(arguments); })
      .front();
}

Terms recursive_closures(FreshSymbols& symbols, graph::Builder& builder, const Types& types,
                         FunctionRef<Terms(std::size_t, const Terms&, const Terms&)> body) {
  Closure op;
  op.types = types;
  op.recursive = true;
  return add_closures(symbols, builder, op, [&](std::size_t number, const Terms& arguments) {
    return body(number, part(arguments, 0, types.size()), part(arguments, types.size(), arguments.size()));
  });
}

Terms call(FreshSymbols& symbols, Term function, const Terms& arguments) {
  const ObjectType& type = *function.type().object;
  Call op;
  open(type.results, symbols, op.opened);
  return add_node(function.builder(), op, joined({function}, conformed(arguments, type.parameters)));
}

Term construct(graph::Builder& builder, const ValueType& type, const std::string& constructor,
               const Terms& fields) {
  Construct op;
  op.type = type;
  op.constructor = constructor;
  return add_node(builder, op, conformed(fields, constructors_of(type)[op.number()].fields)).front();
}

Terms match(FreshSymbols& symbols, Term value, FunctionRef<Terms(std::size_t, const Terms&)> body) {
  graph::Builder& builder = value.builder();
  Match op;
  graph::Regions regions;
  for (const Constructor& constructor : constructors_of(value.type())) {
    regions.push_back(builder.region(open(constructor.fields, symbols, op.opened),
                                     [&](const Terms& fields) { return body(regions.size(), fields); }));
  }
  join_branches(mapped(regions, [](const auto& region) -> const Block* { return region.get(); }),
                [&] { return op.joins.emplace_back(symbols.next()); });
  return add_node(builder, op, {value}, std::move(regions));
}

Term reference(Term initial, const ValueType& content) {
  Reference op;
  op.content = closed(content);
  return add_node(initial.builder(), op, conformed({initial}, {op.content})).front();
}

Term read(FreshSymbols& symbols, Term reference) {
  Read op;
  open(reference.type().object->results, symbols, op.opened);
  return add_node(reference.builder(), op, {reference}).front();
}

void write(Term reference, Term value) {
  add_node(reference.builder(), Write(),
           joined({reference}, conformed({value}, reference.type().object->results)));
}

}  // namespace ingot::ops
