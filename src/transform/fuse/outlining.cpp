// Outlining moves nodes into the region of a `fused` node, which becomes one kernel. The region gets its own
// copy of each immediate (see `is_immediate`), and an argument for any other outer value:
//
//   c = constant 2;  y = x * c   →   y = fused(x) { (a): c = constant 2;  yield a * c }
#include "transform/fuse/outlining.hpp"

#include "ir/ops/control.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {
namespace {

using graph::Block;
using graph::Node;
using graph::Value;

class Region {
 public:
  void move_in(Node& node) {
    for (std::size_t i = 0; i < node.operands().size(); ++i)
      node.set_operand(i, import_value(node.operand(i), node));
    graph::merge(origins_, node.origins);
    body_->adopt(body_->nodes().end(), node);
  }

  /// Inserts the `fused` node before `insertion_point`, and replaces the uses of `result` with it.
  void close(Value* result, Block& block, std::list<Node>::iterator insertion_point) && {
    Block& body = *body_;
    graph::Regions regions;
    regions.push_back(std::move(body_));
    Node& fused = block.insert(insertion_point, std::make_shared<ops::Fused>(), operands_, {result->type()},
                               std::move(regions));
    fused.origins = std::move(origins_);
    result->replace_uses_with(fused.result());
    body.insert(body.nodes().end(), std::make_shared<graph::Yield>(), {result}, {});
  }

 private:
  /// Returns the region's version of `value`. The first use of an outer value adds an argument or a copy to
  /// the region.
  Value* import_value(Value* value, const Node& reader) {
    const Node* producer = value->producer();
    if (producer != nullptr && &producer->block() == body_.get()) return value;
    const bool is_copied = producer != nullptr && is_immediate(*producer) && !unpacks(reader);
    auto& known = is_copied ? copies_ : arguments_;
    if (known.contains(value)) return known[value];
    if (!is_copied) {
      operands_.push_back(value);
      return known[value] = body_->add_argument(value->type());
    }
    const auto operands =
        mapped(producer->operands(), [&](Value* operand) { return import_value(operand, *producer); });
    return known[value] =
               body_->insert(body_->nodes().end(), producer->op(), operands, {value->type()}).result();
  }

  std::unique_ptr<Block> body_ = std::make_unique<Block>();
  std::vector<Value*> operands_;
  std::unordered_map<const Value*, Value*> arguments_;
  std::unordered_map<const Value*, Value*> copies_;
  graph::Origins origins_;
};

}  // namespace

void outline(const std::vector<Node*>& nodes) {
  Block& block = nodes.back()->block();
  const auto insertion_point = std::next(nodes.back()->position());
  Region region;
  for (Node* node : nodes) region.move_in(*node);
  std::move(region).close(nodes.back()->result(), block, insertion_point);
}

std::vector<Node*> dissolve(Node& fused) {
  Block& body = *fused.regions().front();
  const std::vector<Value*> arguments = body.arguments();
  for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i]->replace_uses_with(fused.operand(i));
  fused.result()->replace_uses_with(body.results().front());
  std::vector<Node*> nodes;
  while (body.nodes().size() > 1) {
    nodes.push_back(&body.nodes().front());
    fused.block().adopt(fused.position(), *nodes.back());
  }
  fused.block().erase(fused);
  return nodes;
}

void for_each_unfused_block(Block& block, FunctionRef<void(Block&)> visit) {
  for (const Node& node : block.nodes()) {
    if (node.as<ops::Fused>() != nullptr) continue;
    for (const auto& region : node.regions()) for_each_unfused_block(*region, visit);
  }
  visit(block);
}

void outline_rest(graph::Function& function) {
  for_each_unfused_block(*function.body, [](Block& block) {
    // The walk is backwards, so that an immediate's readers have copied it before it is visited.
    auto nodes = mapped(block.nodes(), [](const Node& node) { return node.position(); });
    std::ranges::reverse(nodes);
    for (const auto node : nodes) {
      if (is_dead(*node)) {
        block.erase(*node);
      } else if (is_computed(*node) && !is_alias(*node)) {
        outline({&*node});
      }
    }
  });
}

}  // namespace ingot::passes
