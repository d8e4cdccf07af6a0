// Turns a `concat` of many parts into an `assemble` (views.cpp), in which each part is written by a launch of
// its own.
//
// A kernel for a concat tests each element's position against every part in turn, so both its code and its
// time for an element grow with their number. Parts that are copied one by one share a kernel if they have
// one shape:
//
//   y = concat(x0, ..., x999)   →   copy x0 to y[:, 0:4];  copy x1 to y[:, 4:8];  ...
#include "ir/ops/movement/assemble.hpp"
#include "transform/fuse/outlining.hpp"
#include "transform/passes.hpp"

namespace ingot::passes {

void assemble_wide_concats(std::size_t widest, graph::Function& function) {
  for_each_unfused_block(*function.body, [&](graph::Block& block) {
    for (auto next = block.nodes().begin(); next != block.nodes().end();) {
      graph::Node& node = *next++;
      const auto* concat = node.as<ops::Concat>();
      if (concat == nullptr || node.operands().size() <= widest) continue;
      graph::Node& assembly = block.insert(node.position(), std::make_shared<ops::Assemble>(concat->axis),
                                           node.operands(), {node.result()->type()});
      assembly.origins = node.origins;
      node.result()->replace_uses_with(assembly.result());
      block.erase(node);
    }
  });
}

}  // namespace ingot::passes
