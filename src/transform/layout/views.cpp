// Concat and split without copies. In Instr IR a value may be a strided view of a larger buffer, and a kernel
// is built for the strides of its arguments and of its result. These passes choose such values:
//
//   - before fusion, a `concat` whose parts end kernels anyway becomes an `assemble`, which fusion leaves
//   alone;
//   - after it, a part that cannot lie in its place gets a kernel that copies it there;
//   - and a slice that no kernel took in, because several read it, gives up its own kernel.
#include "ir/ops/control.hpp"
#include "ir/ops/movement/assemble.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/fuse/outlining.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using graph::Node;
using graph::Value;

/// Shorter runs of elements than this are not worth addressing by themselves.
constexpr std::int64_t shortest_run = 8;

/// The whole must have memory before its first part is made, so its size cannot wait for any data.
bool is_sized_by_inputs(const Value* whole, const std::vector<Dim>& input_symbols) {
  std::vector<Dim> symbols = input_symbols;
  for (const Value* part : whole->producer()->operands()) {
    for (const Dim& dim : part->shape()) collect_symbols(dim, symbols);
  }
  return symbols.size() == input_symbols.size();
}

/// Whether fusion will store a value: it is an epilogue, or is assembled itself.
bool ends_kernel(Term part) {
  constexpr std::size_t most_visits = 32;
  Terms upstream{part};
  for (std::size_t i = 0; i < upstream.size() && i < most_visits; ++i) {
    const Term x = upstream[i];
    if (x.made_by<Reduction>() != nullptr || x.made_by<Composite>() != nullptr ||
        x.made_by<Assemble>() != nullptr)
      return true;
    if (x.made_by<Elementwise>() == nullptr && x.made_by<Rearrangement>() == nullptr) continue;
    std::ranges::copy_if(x.operands(), std::back_inserter(upstream),
                         [&](Term operand) { return operand.type().elements() == x.type().elements(); });
  }
  return false;
}

bool pays_to_assemble(Term whole, const Terms& parts, std::int64_t axis) {
  double stored = 0;
  for (const Term x : parts) {
    if (estimate(product(part(x.shape(), axis, x.rank()))) < shortest_run) return false;
    const Node* maker = x.value()->producer();
    if (maker != nullptr && &maker->block() == &whole.builder().block() && ends_kernel(x))
      stored += static_cast<double>(estimate(x.dim(axis)));
  }
  return 2 * stored > static_cast<double>(estimate(whole.dim(axis)));
}

/// A kernel can read any strides but in a packed operand, and is slow if a reshape joins the short rows.
bool takes_strides(const graph::Use& use) {
  if (use.node->as<Fused>() == nullptr) return false;
  const Value* argument = use.node->regions().front()->arguments()[use.operand];
  return std::ranges::none_of(argument->uses(), [&](const graph::Use& inner) {
    const auto* reshaping = inner.node->as<Reshape>();
    return unpacks(*inner.node) || (reshaping != nullptr && !reshaping->shape.empty() &&
                                    !surely_at_most(reshaping->shape.back(), argument->shape().back()));
  });
}

bool can_lie_in(const Node& whole, std::size_t number) {
  const Value* part = whole.operand(number);
  const Node* maker = part->producer();
  return maker != nullptr && &maker->block() == &whole.block() &&
         (maker->as<Fused>() != nullptr || maker->as<Assemble>() != nullptr) &&
         std::ranges::all_of(part->uses(), [&](const graph::Use& use) {
           return (use.node == &whole && use.operand == number) || takes_strides(use);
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

/// The slice that is all of a kernel, if it keeps long runs of its operand together.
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

}  // namespace

void assemble_concats(graph::Function& function) {
  const std::vector<Dim> input_symbols = function.input_symbols();
  for_each_unfused_block(*function.body, [&](graph::Block& block) {
    struct Assembly {
      std::vector<Value*> parts;
      Value* whole;
    };
    // By first part. A concat that extends an earlier one, as in a dense block, holds that as a part.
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
  for_each_node(function, [&](Node& node) {
    const auto* assembling = node.as<Assemble>();
    if (assembling == nullptr) return;
    if (!is_sized_by_inputs(node.result(), input_symbols))
      return outline({&replace(node, std::make_shared<Concat>(assembling->axis))});
    for (std::size_t i = 0; i < node.operands().size(); ++i) {
      if (can_lie_in(node, i)) continue;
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
    if (slicing != nullptr && std::ranges::all_of(node.result()->uses(), takes_strides))
      replace(node, slicing);
  });
}

}  // namespace ingot::passes
