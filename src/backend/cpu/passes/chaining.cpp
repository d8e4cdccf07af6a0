// Depth-first (fused-layer) execution: merges consecutive convolutions and pools into one kernel, a *chain*,
// which line_schedule.cpp runs with line buffers.
//
//   a = fused{conv 1×1}(x);  b = fused{depthwise 3×3}(a)   =>   b = fused{conv 1×1, depthwise 3×3}(x)
//
// A kernel is linked to its input's producer if nothing else reads that image and it is too large for the L2
// cache. A run of links is then cut at its smallest images, until each part is short and its weights, which
// every line reads, fit in cache.
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/cpu/schedules/sliding_window.hpp"
#include "backend/cpu/schedules/tiled_contraction.hpp"
#include "ir/ops/control.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/fuse/outlining.hpp"

namespace ingot::cpu {
namespace {

using graph::Node;
using graph::Value;
/// A sequence of `fused` nodes, each of which reads the one before.
using KernelRun = std::vector<Node*>;

/// The limit on stages. Each nests its code in the next one's loops, and adds to the lines computed twice.
constexpr std::size_t longest_chain = 4;

/// Returns the convolution or pool in a `fused` node if it can be a stage of a chain, and otherwise null.
const Node* stage_in(const Node& fused, const Target& target) {
  if (fused.as<ops::Fused>() == nullptr) return nullptr;
  const loops::Group group(*fused.regions().front());
  if (group.anchors().size() != 1) return nullptr;
  const Node& node = *group.anchors().front();
  // A stage takes the whole depth of a product at once.
  const bool has_tiles = is_packed(node, target) && !Product(node, target).is_deep();
  const bool can_be = window_of(node) != nullptr && (fits_sliding_window(node) || has_tiles) &&
                      node.result()->shape().size() == 4 && node.result()->type().elements() != 0 &&
                      node.as<ops::Reduction>()->domain(node.operand_types()).front().is_constant();
  return can_be ? &node : nullptr;
}

std::int64_t image_bytes(const Node* fused) { return estimate(fused->result()->type().bytes()); }

/// Returns the `fused` producer that this node can be chained to, or null.
Node* link_of(const Node& fused, const Target& target) {
  const Node* stage = stage_in(fused, target);
  if (stage == nullptr || stage->operand(0)->uses().size() != 1) return nullptr;
  const std::vector<Value*> arguments = fused.regions().front()->arguments();
  const auto argument = std::ranges::find(arguments, stage->operand(0));
  if (argument == arguments.end()) return nullptr;
  const Value* image = fused.operand(argument - arguments.begin());
  Node* upstream = image->producer();
  const bool is_linked = image->uses().size() == 1 && upstream != nullptr &&
                         &upstream->block() == &fused.block() && stage_in(*upstream, target) != nullptr &&
                         loops::Group(*upstream->regions().front()).rearrangements().empty() &&
                         image_bytes(upstream) > target.level2_bytes;
  return is_linked ? upstream : nullptr;
}

void make_chain(const KernelRun& run) {
  std::vector<Node*> nodes;
  for (Node* fused : run) nodes = joined(std::move(nodes), passes::dissolve(*fused));
  std::erase_if(nodes, [](const Node* node) { return passes::is_immediate(*node); });
  passes::outline(nodes);
}

void cut_and_join(const KernelRun& run, const Target& target) {
  if (run.size() < 2) return;
  std::int64_t weight_bytes = 0;
  for (const Node* fused : run) {
    const Node& stage = *stage_in(*fused, target);
    if (stage.operands().size() > 1) weight_bytes += estimate(stage.operand(1)->type().bytes());
  }
  if (run.size() <= longest_chain && weight_bytes <= target.level2_bytes / 2) return make_chain(run);
  const std::size_t cut =
      std::ranges::min_element(run.begin(), run.end() - 1, {}, image_bytes) - run.begin() + 1;
  cut_and_join(part(run, 0, cut), target);
  cut_and_join(part(run, cut, run.size()), target);
}

}  // namespace

void chain_kernels(graph::Function& function, const Target& target) {
  // Cutting a run takes quadratic time.
  constexpr std::size_t longest_run = 8 * longest_chain;
  passes::for_each_unfused_block(*function.body, [&](graph::Block& block) {
    std::vector<KernelRun> runs;
    std::unordered_map<const Node*, std::size_t> run_of;
    for (Node& node : block.nodes()) {
      const Node* upstream = link_of(node, target);
      const bool goes_on = upstream != nullptr && runs[run_of.at(upstream)].size() < longest_run;
      if (!goes_on) runs.emplace_back();
      runs[run_of[&node] = goes_on ? run_of.at(upstream) : runs.size() - 1].push_back(&node);
    }
    for (const KernelRun& run : runs) cut_and_join(run, target);
  });
}

}  // namespace ingot::cpu
