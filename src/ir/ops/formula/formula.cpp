// Builds a formula in four steps: builds the right side as scalar code, hoists what depends on no index,
// infers the indices' ranges and loop order, and lifts the remaining code to tensors and reduces it.
#include "ir/ops/formula/formula.hpp"

#include <unordered_set>

#include "ir/ops/formula/lifting.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

using graph::Block;
using graph::Node;

/// The indices that a formula has declared, with the result's first. An index's value is the start of its
/// range plus a symbol that counts from 0.
class Indices final : public Point {
 public:
  Indices(graph::Builder& builder, const Formula& left_side) : builder_(builder) {
    for (const std::string& name : left_side.result) {
      if (contains(names, name)) fail("index {} is on the left of a formula twice", quote(name));
      declare(name);
    }
    for (const auto& [name, first, end] : left_side.ranges) {
      const std::size_t number = declare(name);
      if (extents[number]) fail("index {} has two ranges", quote(name));
      firsts_[number] = first;
      extents[number] = max(end - first, 0);
    }
  }

  Term index(const std::string& name) override {
    const std::size_t number = declare(name);
    return scalar_of(builder_, firsts_[number] + symbols[number], DType::i64);
  }

  Term element(const std::string& name, Term tensor, const Terms& subscripts) override {
    const std::string text = name + to_string(mapped(subscripts, [&](Term x) { return spell(x); }));
    if (!tensor.type().is_tensor() || tensor.rank() != std::ssize(subscripts))
      fail("{} needs a subscript for each axis of a tensor, and {} is {}", text, name, tensor.type());
    Terms operands{tensor};
    for (const Term subscript : subscripts) {
      if (!subscript.type().is_tensor() || subscript.rank() != 0 || !is_integer(subscript.dtype()))
        fail("a subscript of {} is {}, not an integer scalar", text, subscript.type());
      operands.push_back(subscript.dtype() == DType::i32 ? subscript : cast(subscript, DType::i64));
    }
    return builder_.add(Element(text), operands);
  }

  std::vector<std::string> names;
  Index symbols;
  std::vector<std::optional<Dim>> extents;

 private:
  std::size_t declare(const std::string& name) {
    const std::size_t number = std::ranges::find(names, name) - names.begin();
    if (number < names.size()) return number;
    constexpr std::size_t most_indices = 2 * highest_rank;
    if (number == most_indices) fail("a formula has more than {} indices", most_indices);
    names.push_back(name);
    // The address distinguishes this symbol from an index of the same name in an enclosing formula.
    symbols.push_back(Dim::symbol(fmt::format("#{}@{}", name, static_cast<const void*>(this))));
    firsts_.emplace_back(0);
    extents.emplace_back();
    return number;
  }

  std::string spell(Term subscript) const {
    if (const auto* inner = subscript.made_by<Element>()) return inner->text;
    const auto values = symbolic_values(subscript);
    if (!values || values->size() != 1) return "...";
    Dim written = values->front();
    for (std::size_t i = 0; i < names.size(); ++i)
      written = substitute(written, symbols[i], Dim::symbol(names[i], Range()) - firsts_[i]);
    return to_string(written);
  }

  graph::Builder& builder_;
  Index firsts_;
};

/// Loop-invariant code motion: moves the nodes that depend on no index from `code` to the builder's block.
/// Returns the symbols that vary in what remains.
VaryingSymbols hoist_invariants(graph::Builder& builder, Block& code, const Index& indices) {
  VaryingSymbols variables{indices};
  std::unordered_set<const Node*> varying{&code.nodes().back()};
  const auto varies_itself = [&](const Node* node) {
    return node->as<Element>() != nullptr || variables.occur_in(dims_of(*node->op())) ||
           std::ranges::any_of(node->operands(),
                               [&](const graph::Value* x) { return varying.contains(x->producer()); });
  };
  // This temporary node marks the builder's insertion point.
  Node& marker = builder.insert(std::make_shared<Iota>(), {});
  for (auto next = code.nodes().begin(); !varying.contains(&*next);) {
    Node& node = *next++;
    if (varies_itself(&node) || std::ranges::any_of(nested_nodes(node), varies_itself)) {
      varying.insert(&node);
      variables.note(node);
    } else {
      builder.block().adopt(marker.position(), node);
    }
  }
  builder.block().erase(marker);
  for (const Node* node : all_nodes(code)) variables.note(*node);
  return variables;
}

/// Infers each index's extent from the affine subscripts, and chooses the loop order.
IndexSpace infer_index_space(graph::Builder& builder, Block& code, const Indices& indices,
                             const VaryingSymbols& variables, std::int64_t rank) {
  std::vector<Subscript> subscripts;
  Integers strided_accesses(indices.names.size());  // for each index, the number of non-unit-stride accesses
  for (const Node* node : all_nodes(code)) {
    if (node->as<Element>() == nullptr) continue;
    const std::int64_t axes = std::ssize(node->operand(0)->shape());
    for (const std::int64_t axis : count_from(0, axes)) {
      const auto subscript = affine_subscript(builder.term(node->result()), axis, variables);
      if (!subscript) continue;
      subscripts.push_back(*subscript);
      for (std::size_t i = 0; i < strided_accesses.size(); ++i)
        strided_accesses[i] +=
            subscript->steps[i] != 0 && (axis != axes - 1 || subscript->steps[i] != 1) ? 1 : 0;
    }
  }
  IndexSpace space{infer_extents(builder, indices.names, indices.extents, subscripts),
                   count_from(0, std::ssize(strided_accesses))};
  // The innermost, vectorized index is the result's last or a reduced one, whichever has the fewest strided
  // accesses.
  const auto candidates =
      std::ranges::subrange(space.order.begin() + std::max<std::int64_t>(rank - 1, 0), space.order.end());
  const auto lanes =
      std::ranges::min_element(candidates, {}, [&](std::int64_t label) { return strided_accesses[label]; });
  if (lanes != candidates.end()) std::rotate(lanes, lanes + 1, candidates.end());
  return space;
}

/// Sums `summand` along all labels except `kept`. The summand is split into factors, so that their full
/// product is never materialized.
Indexed sum(Lifter& lifter, const IndexSpace& space, Term summand, const Labels& kept) {
  std::vector<Indexed> factors;
  std::vector<Indexed> divisors;
  Labels used_labels = kept;
  for (Terms pending{summand}; !pending.empty();) {
    const Term x = pending.back();
    pending.pop_back();
    const bool is_own = x.has_one_use() && lifter.is_inside(x);
    if (is_own && multiply.made(x)) {
      pending = joined(std::move(pending), {x.operand(1), x.operand(0)});
    } else if (is_own && divide.made(x) && is_float(x.dtype()) &&
               without(lifter.lift(x.operand(1)).labels, kept).empty()) {
      divisors.push_back(lifter.lift(x.operand(1)));
      pending.push_back(x.operand(0));
    } else {
      factors.push_back(lifter.lift(x));
      used_labels = united(used_labels, factors.back().labels);
    }
  }
  factors.front() = space.spread(factors.front(), without(space.order, used_labels));
  Indexed total = sum_of_product(space, std::move(factors), kept);
  for (const Indexed& divisor : divisors) total = space.map(divide, {total, divisor});
  return total;
}

}  // namespace

Term formula(graph::Builder& builder, const Formula& left_side, FunctionRef<Term(Point&)> right_side) {
  Indices indices(builder, left_side);
  const auto code = builder.region({}, [&](const Terms&) { return Terms{right_side(indices)}; });
  const Term scalar = builder.term(code->results().front());
  if (!scalar.type().is_tensor() || scalar.rank() != 0)
    fail("the right side of a formula is {}, not a scalar", scalar.type());
  const std::int64_t rank = std::ssize(left_side.result);
  const Combiner* how = left_side.combiner;
  if (how == nullptr && std::ssize(indices.names) > rank)
    fail("index {} is not on the left, so the formula needs +=, *=, max= or min=",
         quote(indices.names[rank]));

  const VaryingSymbols variables = hoist_invariants(builder, *code, indices.symbols);
  const IndexSpace space = infer_index_space(builder, *code, indices, variables, rank);
  Lifter lifter(builder, variables, space, *code);
  const Labels kept = count_from(0, rank);
  Indexed result = how == &summing ? sum(lifter, space, scalar, kept) : lifter.lift(scalar);
  if (how != nullptr && how != &summing)
    result = reduced_to(*how, space.spread(result, without(space.order, kept)), kept);
  return space.spread(result, kept).arranged(kept);
}

}  // namespace ingot::ops
