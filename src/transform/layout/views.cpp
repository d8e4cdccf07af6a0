// Concat and split without copies, by buffer aliasing. In Instr IR a value may be a strided view of a larger
// buffer, and a kernel is built for the strides of its arguments and its result. Three passes choose such
// values:
//
//   - `assemble_concats`, before fusion, turns a `concat` whose parts are mostly stored anyway into an
//     `assemble`, which fusion leaves alone. Each part is then computed straight into the result.
//     It does the same to a `concat` that appends to a loop-carried tensor, whose first part then stays in
//     place.
//   - `copy_stray_parts`, after fusion, adds a copy kernel for each part that cannot be computed in place.
//   - `slice_in_place` turns a slice that has its own kernel, because several kernels read it, into a view.
//
// For example, `concat(conv(x, v), conv(x, w))` takes two kernels, and each writes its channels of one
// buffer.
#include <unordered_set>

#include "ir/ops/control.hpp"
#include "ir/ops/movement/assemble.hpp"
#include "ir/ops/movement/resizing.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/fuse/outlining.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using graph::Node;
using graph::Value;

/// The fewest contiguous elements for which a strided view is worthwhile.
constexpr std::int64_t shortest_run = 8;

/// Whether the sizes of a concat's parts depend only on the inputs' dims. The result must be allocated before
/// its first part is computed, so its size cannot depend on data.
bool is_sized_by_inputs(const Value* whole, const std::vector<Dim>& input_symbols) {
  std::vector<Dim> symbols = input_symbols;
  for (const Value* part : whole->producer()->operands()) {
    for (const Dim& dim : part->shape()) collect_symbols(dim, symbols);
  }
  return symbols.size() == input_symbols.size();
}

/// Whether fusion is likely to store a value, because it is an epilogue or is assembled itself.
bool is_likely_stored(Term part) {
  const auto is_epilogue = [](Term y, Term operand) {
    return (y.made_by<Elementwise>() != nullptr || y.made_by<Rearrangement>() != nullptr) &&
           operand.type().elements() == y.type().elements();
  };
  return std::ranges::any_of(upstream_of(part, 32, is_epilogue), [](Term x) {
    return x.made_by<Reduction>() != nullptr || x.made_by<Composite>() != nullptr ||
           x.made_by<Assemble>() != nullptr;
  });
}

/// Whether an `assemble` beats a copying `concat`: every part has long contiguous runs, and over half of the
/// result comes from parts that a kernel stores in any case.
bool pays_to_assemble(Term whole, const Terms& parts, std::int64_t axis) {
  double stored = 0;
  for (const Term x : parts) {
    if (estimate(product(part(x.shape(), axis, x.rank()))) < shortest_run) return false;
    const Node* producer = x.value()->producer();
    if (producer != nullptr && &producer->block() == &whole.builder().block() && is_likely_stored(x))
      stored += static_cast<double>(estimate(x.dim(axis)));
  }
  return 2 * stored > static_cast<double>(estimate(whole.dim(axis)));
}

/// Whether a reader accepts a strided view. A kernel can read any strides except in a packed operand, but it
/// is slow if a reshape merges the short rows.
bool accepts_strides(const graph::Use& use) {
  if (use.node->as<Fused>() == nullptr) return false;
  const Value* argument = use.node->regions().front()->arguments()[use.operand];
  return std::ranges::none_of(argument->uses(), [&](const graph::Use& inner) {
    const auto* reshaping = inner.node->as<Reshape>();
    return unpacks(*inner.node) || (reshaping != nullptr && !reshaping->shape.empty() &&
                                    !surely_at_most(reshaping->shape.back(), argument->shape().back()));
  });
}

bool can_compute_in_place(const Node& whole, std::size_t number) {
  const Value* part = whole.operand(number);
  const Node* producer = part->producer();
  return producer != nullptr && &producer->block() == &whole.block() &&
         (producer->as<Fused>() != nullptr || producer->as<Assemble>() != nullptr) &&
         std::ranges::all_of(part->uses(), [&](const graph::Use& use) {
           return (use.node == &whole && use.operand == number) || accepts_strides(use);
         });
}

/// Replaces a node by one without regions that has the same operands.
Node& replace(Node& node, const graph::Op& op) {
  Node& replacement = node.block().insert(node.position(), op, node.operands(), {node.result()->type()});
  replacement.origins = node.origins;
  node.result()->replace_uses_with(replacement.result());
  node.block().erase(node);
  return replacement;
}

/// Returns the slice operator if it is a kernel's only node and keeps long contiguous runs, and otherwise
/// null.
graph::Op sole_slice(const Node& node) {
  if (node.as<Fused>() == nullptr || node.operands().size() != 1) return nullptr;
  const std::list<Node>& body = node.regions().front()->nodes();
  const auto* slicing = body.size() == 2 ? body.front().as<Slice>() : nullptr;
  const bool is_view = slicing != nullptr && !slicing->shape.empty() && !contains(slicing->shape, 0) &&
                       slicing->steps.back() == 1 && estimate(slicing->shape.back()) >= shortest_run;
  return is_view ? body.front().op() : nullptr;
}

void for_each_node(graph::Function& function, FunctionRef<void(Node&)> visit) {
  for_each_unfused_block(*function.body, [&](graph::Block& block) {
    for (auto next = block.nodes().begin(); next != block.nodes().end();) visit(*next++);
  });
}

/// Returns the nodes that append to loop-carried tensors in place.
std::unordered_set<const Node*> appends_in_loops(graph::Function& function) {
  std::unordered_set<const Node*> appends;
  for_each_node(function, [&](const Node& node) {
    for (std::size_t i = 0; node.as<Loop>() != nullptr && i < node.operands().size(); ++i) {
      if (const auto resizing = find_resizing(node, i))
        appends.insert(resizing->appends.begin(), resizing->appends.end());
    }
  });
  return appends;
}

}  // namespace

void assemble_concats(graph::Function& function) {
  auto appends = appends_in_loops(function);
  for_each_node(function, [&](Node& node) {
    if (appends.erase(&node) != 0 && node.as<Concat>() != nullptr)
      replace(node, std::make_shared<Assemble>(node.as<Concat>()->axis));
  });

  const std::vector<Dim> input_symbols = function.input_symbols();
  for_each_unfused_block(*function.body, [&](graph::Block& block) {
    struct Assembly {
      std::vector<Value*> parts;
      Value* whole;
    };
    // The latest assembly for each first part. A concat that extends an earlier one, as in a DenseNet block,
    // takes the earlier result as one part.
    std::unordered_map<const Value*, Assembly> latest;
    for (auto next = block.nodes().begin(); next != block.nodes().end();) {
      Node& node = *next++;
      if (node.as<Concat>() == nullptr || !is_sized_by_inputs(node.result(), input_symbols)) continue;
      const std::int64_t axis = node.as<Concat>()->axis;
      const std::vector<Value*> given = node.operands();
      graph::Builder builder(node);
      Terms parts = builder.terms(given);
      if (const auto earlier = latest.find(given.front()); earlier != latest.end()) {
        const auto& [prefix, whole] = earlier->second;
        const bool extends = whole->producer()->as<Assemble>()->axis == axis &&
                             prefix.size() < given.size() && prefix == part(given, 0, prefix.size());
        if (extends) parts = joined({builder.term(whole)}, part(parts, prefix.size(), parts.size()));
      }
      if (!pays_to_assemble(builder.term(node.result()), parts, axis)) continue;
      Value* whole = builder.insert(std::make_shared<Assemble>(axis), parts).result();
      latest[given.front()] = {given, whole};
      node.result()->replace_uses_with(whole);
      block.erase(node);
    }
  });
}

void copy_stray_parts(graph::Function& function) {
  const std::vector<Dim> input_symbols = function.input_symbols();
  const auto appends = appends_in_loops(function);
  for_each_node(function, [&](Node& node) {
    const auto* assembling = node.as<Assemble>();
    if (assembling == nullptr || appends.contains(&node)) return;
    if (!is_sized_by_inputs(node.result(), input_symbols))
      return outline({&replace(node, std::make_shared<Concat>(assembling->axis))});
    for (std::size_t i = 0; i < node.operands().size(); ++i) {
      if (can_compute_in_place(node, i)) continue;
      graph::Builder builder(node);
      Node& copy = builder.insert(std::make_shared<Reshape>(node.operand(i)->shape()),
                                  {builder.term(node.operand(i))});
      node.set_operand(i, copy.result());
      outline({&copy});
    }
  });
}

void slice_in_place(graph::Function& function) {
  for_each_node(function, [](Node& node) {
    const graph::Op slicing = sole_slice(node);
    if (slicing != nullptr && std::ranges::all_of(node.result()->uses(), accepts_strides))
      replace(node, slicing);
  });
}

}  // namespace ingot::passes
