// Mixed precision: stores the f32 operands of contractions in a narrower float. The pass runs after fusion
// and adds no kernels: the kernel that produces such a value rounds it last, and each kernel that reads it
// widens it first. With braces for kernels:
//
//   y = {relu(x)};  {matmul(y, w)}   →   y = {bf16(relu(x))};  {matmul(f32(y), f32(w in bf16))}
//
// Values that are views of one another share a buffer, and so a dtype. A buffer that is an input, an output
// or carried by control flow keeps its dtype.
#include <unordered_set>

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/control.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/movement/append.hpp"
#include "transform/fuse/outlining.hpp"
#include "transform/passes.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using graph::Node;
using graph::Value;

/// Whether a value inside a kernel is a factor of a contraction or of attention, perhaps through views.
bool is_multiplied(const Value* value) {
  return std::ranges::any_of(value->uses(), [](const graph::Use& use) {
    if (use.node->as<Movement>() != nullptr) return is_multiplied(use.node->result());
    return use.node->as<Contraction>() != nullptr ||
           (use.node->as<Attention>() != nullptr && use.operand <= Attention::value);
  });
}

bool is_view(const Node* node) { return node != nullptr && node->as<Movement>() != nullptr; }

/// Returns the values, outside kernels, that share a buffer with `first`.
std::vector<const Value*> views_of(const Value* first) {
  std::vector<const Value*> views{first};
  std::unordered_set<const Value*> seen{first};
  const auto add = [&](const Value* value) {
    if (seen.insert(value).second) views.push_back(value);
  };
  for (std::size_t i = 0; i < views.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    if (is_view(views[i]->producer())) std::ranges::for_each(views[i]->producer()->operands(), add);
    for (const graph::Use& use : views[i]->uses()) {
      if (is_view(use.node)) add(use.node->result());
    }
  }
  return views;
}

bool can_be_narrow(const Value* value) {
  const Node* producer = value->producer();
  if (producer == nullptr || value->dtype() != DType::f32) return false;
  if (producer->as<Fused>() != nullptr) {
    // These operators store their results themselves, so no cast can follow them in the kernel.
    const Node* last = producer->regions().front()->results().front()->producer();
    if (last->as<Irregular>() != nullptr || last->as<Append>() != nullptr) return false;
  } else if (!is_view(producer) && producer->as<Constant>() == nullptr) {
    return false;
  }
  return std::ranges::all_of(value->uses(), [](const graph::Use& use) {
    return is_view(use.node) || use.node->as<Fused>() != nullptr;
  });
}

/// Makes the readers of `from` read `to`, except for the producer of `to`. They are ill-typed until `retype`
/// reaches them.
void redirect_uses(const Value* from, Value* to) {
  for (const graph::Use& use : std::vector(from->uses())) {
    if (use.node != to->producer()) use.node->set_operand(use.operand, to);
  }
}

class Narrowing {
 public:
  explicit Narrowing(DType dtype) : dtype_(dtype) {}

  /// Records in `is_narrow_`, for each operand of a contraction and all its views, whether it is to be
  /// narrowed.
  void mark_narrow_values(const graph::Block& block) {
    for (const Node& node : block.nodes()) {
      if (node.as<Fused>() == nullptr) continue;
      const std::vector<Value*> arguments = node.regions().front()->arguments();
      for (std::size_t i = 0; i < arguments.size(); ++i) {
        if (is_narrow_.contains(node.operand(i)) || !is_multiplied(arguments[i])) continue;
        const std::vector<const Value*> views = views_of(node.operand(i));
        const bool can_narrow = std::ranges::all_of(views, can_be_narrow);
        for (const Value* view : views) is_narrow_[view] = can_narrow;
      }
    }
  }

  /// Applies the choices in program order, so a node's operands have their new dtypes when it is reached.
  void retype(graph::Block& block) {
    for (auto next = block.nodes().begin(); next != block.nodes().end();) {
      Node& node = *next++;
      const auto choice = is_narrow_.extract(node.results().size() == 1 ? node.result() : nullptr);
      const bool narrows = choice && choice.mapped();
      if (node.as<Fused>() != nullptr) {
        retype_kernel(node, narrows);
      } else if (narrows) {
        replace(node);
      } else {
        for (const auto& region : node.regions()) retype(*region);
      }
    }
  }

 private:
  void replace(Node& node) const {
    graph::Op op = node.op();
    if (const auto* weight = node.as<Constant>())
      op = std::make_shared<Constant>(
          interpreter::apply_operator(std::make_shared<Cast>(dtype_), {weight->value}).front());
    Node& narrow =
        node.block().insert(node.position(), op, node.operands(), {{dtype_, node.result()->shape()}});
    narrow.origins = node.origins;
    redirect_uses(node.result(), narrow.result());
    node.block().erase(node);
  }

  void retype_kernel(Node& kernel, bool narrows_result) const {
    graph::Block& block = kernel.block();
    const auto insert_cast = [&](std::list<Node>::iterator insertion_point, Value* value, DType to) {
      return &block.insert(insertion_point, std::make_shared<Cast>(to), {value}, {{to, value->shape()}});
    };
    std::vector<Node*> nodes;
    const std::vector<Value*> arguments = kernel.regions().front()->arguments();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (kernel.operand(i)->dtype() == arguments[i]->dtype()) continue;
      nodes.push_back(insert_cast(kernel.position(), kernel.operand(i), arguments[i]->dtype()));
      kernel.set_operand(i, nodes.back()->result());
    }
    if (nodes.empty() && !narrows_result) return;

    Node* rounding =
        narrows_result ? insert_cast(std::next(kernel.position()), kernel.result(), dtype_) : nullptr;
    if (narrows_result) redirect_uses(kernel.result(), rounding->result());
    nodes = joined(nodes, dissolve(kernel));
    if (narrows_result) nodes.push_back(rounding);
    outline(nodes);
  }

  DType dtype_;
  /// The choice for each value that has been considered. An entry is removed when its node is replaced.
  std::unordered_map<const Value*, bool> is_narrow_;
};

}  // namespace

void narrow_operands(graph::Function& function, DType dtype) {
  Narrowing narrowing(dtype);
  for_each_unfused_block(*function.body,
                         [&](const graph::Block& block) { narrowing.mark_narrow_values(block); });
  narrowing.retype(*function.body);
}

}  // namespace ingot::passes
