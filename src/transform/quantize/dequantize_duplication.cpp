// Rematerialization of dequantized values: gives each reader its own copy of the few steps that dequantize.
// Otherwise fusion would store a float value that several kernels read, though the quantized value is a
// quarter of its size.
//
//   x = cast(q) * s;  relu(x), exp(x)   →   relu(cast(q) * s), exp(cast(q) * s)
#include "ir/ops/elementwise.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/quantize/dequantized.hpp"

namespace ingot::passes {

void dequantize_for_each_reader(graph::Function& function) {
  const auto takes_prologue = [](const graph::Use& use) {
    return use.node->as<ops::Elementwise>() != nullptr || use.node->as<ops::Reduce>() != nullptr;
  };
  graph::for_each_block(*function.body, [&](graph::Block& block) {
    // The walk is backwards, so that the copies of a step count as readers of the step before it.
    auto nodes = mapped(block.nodes(), [](const graph::Node& node) { return node.position(); });
    std::ranges::reverse(nodes);
    for (const auto position : nodes) {
      graph::Node& node = *position;
      graph::Builder builder(node);
      if (node.results().size() != 1 || !is_lowered_dequantize(builder.term(node.result()))) continue;
      const std::vector<graph::Use> uses = node.result()->uses();
      if (uses.size() < 2 || !std::ranges::all_of(uses, takes_prologue)) continue;
      for (const auto& [reader, operand] : part(uses, 1, uses.size()))
        reader->set_operand(operand, builder.insert(node.op(), builder.terms(node.operands())).result());
    }
  });
}

}  // namespace ingot::passes
