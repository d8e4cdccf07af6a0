#include "ops/control.hpp"

#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"

namespace ingot::ops {
namespace {

using graph::Block;

const TensorType condition_type{DType::boolean, {}};

Types types_of(const std::vector<graph::Value*>& values) {
  return mapped(values, [](const graph::Value* value) { return value->type(); });
}

bool differ_only_in_dims(const Types& left, const Types& right) {
  return std::ranges::equal(left, right, [](const TensorType& a, const TensorType& b) {
    return a.dtype == b.dtype && a.rank() == b.rank();
  });
}

/// `left`, with `fresh()` for each dim that `keep(dim)` refuses or on which `right` disagrees.
Types join_types(Types left, const Types& right, FunctionRef<bool(const Dim&)> keep,
                 FunctionRef<Dim()> fresh) {
  for (std::size_t i = 0; i < left.size(); ++i) {
    for (std::size_t axis = 0; axis < left[i].rank(); ++axis) {
      Dim& dim = left[i].shape[axis];
      if (dim != right[i].shape[axis] || !keep(dim)) dim = fresh();
    }
  }
  return left;
}

Types join_branches(const Block& first, const Block& second, FunctionRef<Dim()> fresh) {
  const Types left = types_of(first.results());
  const Types right = types_of(second.results());
  if (!differ_only_in_dims(left, right)) fail("one branch gives {} and the other gives {}", left, right);
  // A symbol is defined once, so a dim that both branches have is of outer symbols.
  return join_types(left, right, [](const Dim&) { return true; }, fresh);
}

bool is_dim_symbol(const Dim& dim) { return dim.is_symbol() && dim.range() == dim_range; }

}  // namespace

Types If::infer(Inference& operands) const {
  operands.expect_operands(1, 2);
  operands.expect(operands[0] == condition_type, "the condition is not a boolean scalar");
  for (const Block* region : operands.regions())
    operands.expect(region->arguments().empty(), "a branch has arguments");
  std::size_t used = 0;
  Types results = join_branches(*operands.regions()[0], *operands.regions()[1], [&] {
    operands.expect(used < joins.size(), "the branches differ in more dims than it has joins");
    return joins[used++];
  });
  operands.expect(used == joins.size() && std::ranges::all_of(joins, is_dim_symbol),
                  "a join is not a fresh dim");
  return results;
}

Types Loop::infer(Inference& operands) const {
  operands.expect_operands(operands.operands().size(), 1);
  Types carried = types_of(operands.regions()[0]->arguments());
  operands.expect(!carried.empty() && carried[0] == condition_type,
                  "the first argument is not a boolean scalar");
  operands.expect(turn.is_symbol() && turn.range().low == 0 && surely_at_most(count, turn.atom()->right + 1),
                  "the turn is not a symbol that can count the turns");
  for (const Types& given : {operands.operands(), types_of(operands.regions()[0]->results())}) {
    operands.expect(differ_only_in_dims(carried, given), "a carried value changes its dtype or rank");
    std::size_t used = 0;
    const Types joined_types = join_types(
        carried, given, [&](const Dim& dim) { return !contains(joins, dim); },
        [&] { return used < joins.size() ? joins[used++] : Dim(-1); });
    operands.expect(
        joined_types == carried && used == joins.size() && std::ranges::all_of(joins, is_dim_symbol),
        "the joins are not the dims that change");
  }
  return carried;
}

Types ReadDim::infer(Inference& operands) const {
  operands.expect_operands(1);
  operands.expect(operands[0] == TensorType{DType::i64, {}}, "takes an i64 scalar");
  operands.expect(symbol.is_symbol(), "it defines no symbol");
  return {};
}

Types Fused::infer(Inference& operands) const {
  operands.expect_operands(operands.operands().size(), 1);
  const Block& body = *operands.regions()[0];
  operands.expect(types_of(body.arguments()) == operands.operands(), "the region takes other arguments");
  operands.expect(body.results().size() == 1, "the region does not have one result");
  return types_of(body.results());
}

std::vector<std::string> operators_in(const graph::Node& fused) {
  std::vector<std::string> names;
  for (const graph::Node& node : fused.regions().front()->nodes()) {
    const bool works =
        node.as<Constant>() == nullptr && node.as<Unpack>() == nullptr && node.as<graph::Yield>() == nullptr;
    if (works) names.emplace_back(node.op()->name());
  }
  return names;
}

Dim FreshSymbols::next(std::int64_t low, const Dim& high) {
  const std::vector<Dim> taken = function_.input_symbols();
  while (true) {
    Dim symbol = Dim::symbol(fmt::format("s{}", count_++), low, high);
    if (!contains(taken, symbol)) return symbol;
  }
}

Terms branch(FreshSymbols& symbols, Term condition, FunctionRef<Terms()> if_true,
             FunctionRef<Terms()> if_false) {
  if (const auto known = splat_value(condition)) return *known != 0 ? if_true() : if_false();
  graph::Builder& builder = condition.builder();
  graph::Regions regions;
  for (const auto& side : {if_true, if_false})
    regions.push_back(builder.region({}, [&](const Terms&) { return side(); }));
  std::vector<Dim> joins;
  join_branches(*regions[0], *regions[1], [&] { return joins.emplace_back(symbols.next()); });
  return builder.terms(
      builder.insert(std::make_shared<If>(joins), {condition}, std::move(regions)).results());
}

Terms loop(FreshSymbols& symbols, const Dim& count, const Terms& initial,
           FunctionRef<Terms(const Dim&, const Terms&)> body) {
  if (surely_at_most(count, 0)) return initial;
  graph::Builder& builder = initial.at(0).builder();
  const Dim turn = symbols.next(0, count - 1);
  Types carried = mapped(initial, [](Term value) { return value.type(); });
  std::vector<Dim> fresh;
  while (true) {
    graph::Regions regions;
    regions.push_back(builder.region(carried, [&](const Terms& arguments) { return body(turn, arguments); }));
    const Types next = types_of(regions[0]->results());
    if (!differ_only_in_dims(carried, next)) fail("a loop starts with {} and goes on with {}", carried, next);

    const std::size_t known = fresh.size();
    std::vector<Dim> joins;
    for (std::size_t i = 0; i < carried.size(); ++i) {
      for (std::size_t axis = 0; axis < carried[i].rank(); ++axis) {
        Dim& dim = carried[i].shape[axis];
        if (dim != next[i].shape[axis] && !contains(fresh, dim)) dim = fresh.emplace_back(symbols.next());
        if (contains(fresh, dim)) joins.push_back(dim);
      }
    }
    if (fresh.size() != known) continue;
    return builder.terms(
        builder.insert(std::make_shared<Loop>(count, turn, joins), initial, std::move(regions)).results());
  }
}

std::vector<Dim> read_dims(FreshSymbols& symbols, Term x, Range range) {
  if (auto values = symbolic_values(x)) return *values;
  if (is_float(x.dtype()) || !is_small(x.shape())) fail("a tensor of type {} cannot give dims", x.type());
  const Term flat = reshape(cast(x, DType::i64), {x.type().elements()});
  return mapped(count_from(0, flat.dim(0).value()), [&](std::int64_t i) {
    Dim symbol = symbols.next(range.low, range.high);
    x.builder().insert(std::make_shared<ReadDim>(symbol), {reshape(slice(flat, 0, i, 1), {})});
    return symbol;
  });
}

}  // namespace ingot::ops
