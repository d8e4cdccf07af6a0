#include "ir/ops/control.hpp"

#include <utility>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {
namespace {

using graph::Block;

const TensorType condition_type{DType::boolean, {}};

bool differ_only_in_dims(const Types& left, const Types& right) {
  return std::ranges::equal(left, right, [](const TensorType& a, const TensorType& b) {
    return a.is_tensor() && b.is_tensor() ? a.dtype == b.dtype && a.rank() == b.rank() : a == b;
  });
}

bool is_dim_symbol(const Dim& dim) { return dim.is_symbol() && dim.range() == dim_range; }

/// The types of a loop's stacked results, whose symbols come from `fresh`.
Types stack_types(const Loop& loop, const Block& body, FreshDim fresh) {
  Types types = types_of(part(body.results(), body.arguments().size(), body.results().size()));
  if (types.empty()) return {};
  if (!std::ranges::all_of(types, &ValueType::is_tensor))
    fail("a loop can stack only tensors, and not {}", types);
  std::vector<Dim> inner_symbols = joined(loop.joins, {loop.counter});
  for (const graph::Node& node : body.nodes())
    inner_symbols = joined(std::move(inner_symbols), node.op()->defined_symbols());
  const Dim trip_count = with_typical_size(fresh(), typical_size(loop.count));
  for (TensorType& type : types) {
    for (Dim& dim : type.shape) {
      if (std::ranges::any_of(inner_symbols, [&](const Dim& symbol) { return mentions(dim, symbol); }))
        dim = with_typical_size(fresh(), typical_size(dim));
    }
    type.shape.insert(type.shape.begin(), trip_count);
  }
  return types;
}

/// A branch's region, or else the error from building it.
struct Attempt {
  std::unique_ptr<Block> region;
  std::string error_message;
};

Attempt attempt(graph::Builder& builder, FunctionRef<Terms()> build) {
  const graph::Origins origins = builder.origins;
  try {
    return {builder.region({}, [&](const Terms&) { return build(); })};
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    builder.origins = origins;
    return {nullptr, error.what()};
  }
}

/// Replaces each carried dim that differs in `next` with a fresh symbol. Returns whether any was replaced.
bool widen(Types& carried, const Types& next, FreshSymbols& symbols, std::vector<Dim>& joins) {
  const std::vector<Dim> known = std::exchange(joins, {});
  for (std::size_t i = 0; i < carried.size(); ++i) {
    for (std::size_t axis = 0; axis < carried[i].rank(); ++axis) {
      Dim& dim = carried[i].shape[axis];
      if (contains(known, dim)) {
        joins.push_back(dim);
      } else if (dim != next[i].shape[axis]) {
        const auto size = std::max(typical_size(dim), typical_size(next[i].shape[axis]));
        dim = joins.emplace_back(with_typical_size(symbols.next(), size));
      }
    }
  }
  return joins.size() != known.size();
}

}  // namespace

Types with_listed_symbols(const Inference& operands, const std::vector<Dim>& symbols,
                          FunctionRef<Types(FreshDim)> rule) {
  std::size_t used = 0;
  Types results = rule([&] {
    operands.expect(used < symbols.size(), "it has more open dims than it lists symbols for");
    operands.expect(is_dim_symbol(symbols[used]), "each symbol that it lists must be a fresh dim");
    return symbols[used++];
  });
  operands.expect(used == symbols.size(), "it lists more symbols than it has open dims");
  return results;
}

Types join_branches(const std::vector<const Block*>& regions, FreshDim fresh) {
  const auto branches = mapped(regions, [](const Block* region) { return types_of(region->results()); });
  Types results = branches.front();
  for (const Types& other : branches) {
    if (!differ_only_in_dims(results, other))
      fail("one branch gives {} and the other gives {}", results, other);
  }
  // A symbol is defined only once, so a dim that several branches share can mention only outer symbols. Inner
  // symbols therefore need checking only if there is a single branch.
  std::vector<Dim> inner;
  if (regions.size() == 1) {
    for (const graph::Value* field : regions.front()->arguments())
      inner = joined(std::move(inner), field->shape());
    std::erase_if(inner, [](const Dim& dim) { return dim.is_constant(); });
    for (const graph::Node& node : regions.front()->nodes())
      inner = joined(std::move(inner), node.op()->defined_symbols());
  }
  for (std::size_t i = 0; i < results.size(); ++i) {
    for (std::size_t axis = 0; axis < results[i].rank(); ++axis) {
      Dim& dim = results[i].shape[axis];
      const auto branch_dims = mapped(branches, [&](const Types& types) { return types[i].shape[axis]; });
      if (std::ranges::count(branch_dims, dim) != std::ssize(branch_dims) ||
          std::ranges::any_of(inner, [&](const Dim& symbol) { return mentions(dim, symbol); }))
        dim = with_typical_size(fresh(), std::ranges::max(mapped(branch_dims, typical_size)));
    }
  }
  return results;
}

Types If::infer(Inference& operands) const {
  operands.expect_operands(1, 2);
  operands.expect(operands[0] == condition_type, "the condition is not a boolean scalar");
  for (const Block* region : operands.regions())
    operands.expect(region->arguments().empty(), "a branch has arguments");
  return with_listed_symbols(operands, joins,
                             [&](FreshDim fresh) { return join_branches(operands.regions(), fresh); });
}

Types Loop::infer(Inference& operands) const {
  operands.expect_operands(operands.operands().size(), 1);
  const Block& body = *operands.regions()[0];
  const Types carried = types_of(body.arguments());
  operands.expect(!carried.empty() && carried[0] == condition_type,
                  "the first argument is not a boolean scalar");
  operands.expect(
      counter.is_symbol() && counter.range().low == 0 && surely_at_most(count, counter.atom()->right + 1),
      "the attribute turn must be a symbol whose range covers 0 to count - 1");
  operands.expect(body.results().size() >= carried.size(), "the region has too few results");
  for (const Types& given : {operands.operands(), types_of(part(body.results(), 0, carried.size()))}) {
    operands.expect(differ_only_in_dims(carried, given), "a carried value changes its dtype or rank");
    std::vector<Dim> changing;
    for (std::size_t i = 0; i < carried.size(); ++i) {
      for (std::size_t axis = 0; axis < carried[i].rank(); ++axis) {
        const Dim& dim = carried[i].shape[axis];
        if (dim != given[i].shape[axis] || contains(joins, dim)) changing.push_back(dim);
      }
    }
    operands.expect(changing == joins && std::ranges::all_of(joins, is_dim_symbol),
                    "the joins are not the dims that change");
  }
  const Types stacked =
      with_listed_symbols(operands, stacks, [&](FreshDim fresh) { return stack_types(*this, body, fresh); });
  return joined(carried, stacked);
}

bool never_breaks(const Block& body) { return body.results().front() == body.arguments().front(); }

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
  const std::vector<graph::Value*> inputs = function_.body->arguments();
  while (true) {
    Dim symbol = Dim::symbol(fmt::format("s{}", count_++), low, high);
    const auto has_symbol = [&](const graph::Value* input) { return contains(input->shape(), symbol); };
    if (std::ranges::none_of(inputs, has_symbol)) return symbol;
  }
}

void FreshSymbols::count_rebuild() {
  constexpr int most = 10'000;
  if (++rebuilds_ > most) fail("its nested branches and loops take more than {} attempts to type", most);
}

void guard(FreshSymbols& symbols, Term condition, const std::string& otherwise) {
  condition.builder().require_equal(read_dims(symbols, condition, {0, 1}).front(), 1, otherwise);
}

Terms add_if(FreshSymbols& symbols, Term condition, std::unique_ptr<Block> if_true,
             std::unique_ptr<Block> if_false) {
  const auto op = std::make_shared<If>();
  join_branches({if_true.get(), if_false.get()}, [&] { return op->joins.emplace_back(symbols.next()); });
  graph::Regions regions;
  regions.push_back(std::move(if_true));
  regions.push_back(std::move(if_false));
  return condition.builder().terms(condition.builder().insert(op, {condition}, std::move(regions)).results());
}

Terms branch(FreshSymbols& symbols, Term condition, FunctionRef<Terms()> if_true,
             FunctionRef<Terms()> if_false) {
  if (const auto known = splat_value(condition)) return *known != 0 ? if_true() : if_false();
  graph::Builder& builder = condition.builder();
  const auto build_guarded = [&](bool taken_branch, const std::string& error_message) {
    symbols.count_rebuild();
    guard(symbols, taken_branch ? condition : bit_not(condition), error_message);
    return taken_branch ? if_true() : if_false();
  };
  Attempt first = attempt(builder, if_true);
  Attempt second = attempt(builder, if_false);
  if (!first.region && !second.region) throw Error(first.error_message);
  if (!first.region || !second.region) {
    return build_guarded(first.region != nullptr, "these inputs take a branch that cannot be compiled: " +
                                                      first.error_message + second.error_message);
  }

  const Types left = types_of(first.region->results());
  const Types right = types_of(second.region->results());
  if (std::ranges::all_of(joined(left, right), &ValueType::is_tensor) &&
      std::ranges::equal(left, right, {}, &TensorType::dtype, &TensorType::dtype) &&
      !differ_only_in_dims(left, right)) {
    return build_guarded(
        true, fmt::format("these inputs take a branch that gives {}, but the model is compiled for the "
                          "one that gives {}; give their shapes when compiling",
                          right, left));
  }
  return add_if(symbols, condition, std::move(first.region), std::move(second.region));
}

Terms loop(FreshSymbols& symbols, const Dim& count, const Terms& initial,
           FunctionRef<Terms(const Dim&, const Terms&)> body, std::size_t stacked) {
  if (stacked == 0 && surely_at_most(count, 0)) return initial;
  graph::Builder& builder = initial.at(0).builder();
  Loop op(count, symbols.next(0, surely_at_most(count, 0) ? 0 : count - 1));
  const auto build_iteration = [&](const Terms& arguments) {
    Terms results = body(op.counter, arguments);
    if (results.size() != arguments.size() + stacked)
      fail("a loop's body gives {} values where it should give {}", results.size(),
           arguments.size() + stacked);
    // The condition is true inside the region. Yielding that argument marks the loop as `never_breaks`.
    if (results[0].type() == condition_type && splat_value(results[0]) == 1) results[0] = arguments[0];
    return results;
  };

  Types carried = mapped(initial, [](Term value) { return value.type(); });
  graph::Regions regions(1);
  for (bool has_converged = false; !has_converged;) {
    regions[0] = builder.region(carried, build_iteration);
    const Types next = types_of(part(regions[0]->results(), 0, carried.size()));
    if (!differ_only_in_dims(carried, next)) fail("a loop starts with {} and goes on with {}", carried, next);
    has_converged = !widen(carried, next, symbols, op.joins);
    if (!has_converged) symbols.count_rebuild();
  }
  stack_types(op, *regions[0], [&] { return op.stacks.emplace_back(symbols.next()); });

  const bool runs_to_end = never_breaks(*regions[0]) && splat_value(initial[0]) == 1;
  Terms results =
      builder.terms(builder.insert(std::make_shared<Loop>(op), initial, std::move(regions)).results());
  // This slice is the whole stack, under a type that is known before the loop.
  for (std::size_t i = initial.size(); runs_to_end && i < results.size(); ++i)
    results[i] = slice(results[i], 0, 0, max(count, 0));
  return results;
}

std::vector<Dim> read_dims(FreshSymbols& symbols, Term x, Range range, std::optional<std::int64_t> typical) {
  // An expression that repeats an earlier one several times grows exponentially, so a long one is replaced by
  // a symbol. So is a wide broadcast, which would lengthen the type of every node that follows.
  const auto is_short = [](const Dim& dim) {
    return !is_wide_broadcast(dim) && to_string(dim).size() <= 500;
  };
  const auto values = symbolic_values(x);
  if (values && std::ranges::all_of(*values, is_short)) return *values;
  if (is_float(x.dtype()) || !is_small(x.shape())) fail("a tensor of type {} cannot give dims", x.type());
  const Term flat = reshape(cast(x, DType::i64), {x.type().elements()});
  return mapped(count_from(0, flat.dim(0).value()), [&](std::int64_t i) {
    Dim symbol = with_typical_size(symbols.next(range.low, range.high),
                                   values && !typical ? typical_size((*values)[i]) : typical);
    x.builder().insert(std::make_shared<ReadDim>(symbol), {reshape(slice(flat, 0, i, 1), {})});
    return symbol;
  });
}

}  // namespace ingot::ops
