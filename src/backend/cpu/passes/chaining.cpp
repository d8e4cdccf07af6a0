// Joins kernels into the chains of line_schedule.cpp. A convolution or pool is linked to the one that makes
// its input, if nothing else reads that image and it is too large to stay in cache. A run of links is then
// cut at its smallest images, until each part is short and its weights, which every line reads, stay in
// cache.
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
/// `fused` nodes, each of which reads the one before.
using Run = std::vector<Node*>;

/// Each stage has its own code inside the loops of the next, and adds to the lines that bands compute twice.
constexpr std::size_t longest_chain = 4;

/// The anchor of a `fused` node, if it can be a stage.
const Node* stage_in(const Node& fused, const Target& target) {
  if (fused.as<ops::Fused>() == nullptr) return nullptr;
  const loops::Group group(*fused.regions().front());
  if (group.anchors().size() != 1) return nullptr;
  const Node& node = *group.anchors().front();
  // A stage takes the whole depth of a product at once.
  const bool has_tiles = is_packed(node, target) && !Product(node, target).is_deep();
  const bool can_be = window_of(node) != nullptr && (slides(node) || has_tiles) &&
                      node.result()->shape().size() == 4 && node.result()->type().elements() != 0 &&
                      node.as<ops::Reduction>()->domain(node.operand_types()).front().is_constant();
  return can_be ? &node : nullptr;
}

std::int64_t image_bytes(const Node* fused) { return estimate(fused->result()->type().bytes()); }

/// The `fused` node that this one is linked to, or null.
Node* link_of(const Node& fused, const Target& target) {
  const Node* stage = stage_in(fused, target);
  if (stage == nullptr || stage->operand(0)->uses().size() != 1) return nullptr;
  const std::vector<Value*> arguments = fused.regions().front()->arguments();
  const auto argument = std::ranges::find(arguments, stage->operand(0));
  if (argument == arguments.end()) return nullptr;
  const Value* image = fused.operand(argument - arguments.begin());
  Node* maker = image->producer();
  const bool is_linked = image->uses().size() == 1 && maker != nullptr && &maker->block() == &fused.block() &&
                         stage_in(*maker, target) != nullptr &&
                         loops::Group(*maker->regions().front()).rearrangements().empty() &&
                         image_bytes(maker) > target.level2_bytes;
  return is_linked ? maker : nullptr;
}

void make_chain(const Run& run) {
  std::vector<Node*> nodes;
  for (Node* fused : run) nodes = joined(std::move(nodes), passes::dissolve(*fused));
  std::erase_if(nodes, [](const Node* node) { return passes::is_immediate(*node); });
  passes::outline(nodes);
}

void cut_and_join(const Run& run, const Target& target) {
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
  // Cutting takes time in the square of a run's length.
  constexpr std::size_t longest_run = 8 * longest_chain;
  passes::for_each_unfused_block(*function.body, [&](graph::Block& block) {
    std::vector<Run> runs;
    std::unordered_map<const Node*, std::size_t> run_of;
    for (Node& node : block.nodes()) {
      const Node* maker = link_of(node, target);
      const bool goes_on = maker != nullptr && runs[run_of.at(maker)].size() < longest_run;
      if (!goes_on) runs.emplace_back();
      runs[run_of[&node] = goes_on ? run_of.at(maker) : runs.size() - 1].push_back(&node);
    }
    for (const Run& run : runs) cut_and_join(run, target);
  });
}

}  // namespace ingot::cpu
