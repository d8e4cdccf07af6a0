// Depth-first (fused-layer) execution: merges consecutive convolutions and pools into one kernel, a *chain*,
// which line_schedule.cpp runs with line buffers.
//
//   a = fused{conv 1×1}(x);  b = fused{depthwise 3×3}(a)   =>   b = fused{conv 1×1, depthwise 3×3}(x)
//
// A kernel is linked to its input's producer if nothing else reads that feature map and the map is too large
// for the L2 cache. A sequence of linked kernels is then cut at its smallest feature maps, until each piece
// is short and its weights, which every line reads, fit in cache.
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
using KernelSequence = std::vector<Node*>;

/// The limit on stages. Each nests its code in the next one's loops, and adds to the lines computed twice.
constexpr std::size_t longest_chain = 4;

/// Returns the convolution or pool in a `fused` node if it can be a stage of a chain, and otherwise null.
const Node* stage_in(const Node& fused, const Target& target) {
  if (fused.as<ops::Fused>() == nullptr) return nullptr;
  const loops::Group group(*fused.regions().front());
  if (group.anchors().size() != 1) return nullptr;
  const Node& node = *group.anchors().front();
  // A stage sums over its whole reduction axis in one pass, which rules out a product that is long enough to
  // need blocked summation.
  const bool has_tiles = is_packed(node, target) && !Product(node, target).is_deep();
  // The first dim of the domain is the window's height. It must be constant, because it sets how many lines
  // the ring buffer of the stage's input holds.
  const bool can_be = window_of(node) != nullptr && (fits_sliding_window(node) || has_tiles) &&
                      node.result()->shape().size() == 4 && node.result()->type().elements() != 0 &&
                      node.as<ops::Reduction>()->domain(node.operand_types()).front().is_constant();
  return can_be && !pays_to_separate(node, target) ? &node : nullptr;
}

std::int64_t result_bytes(const Node* fused) { return estimate(fused->result()->type().bytes()); }

/// Returns the `fused` producer that this node can be chained to, or null.
Node* chainable_producer(const Node& fused, const Target& target) {
  const Node* stage = stage_in(fused, target);
  if (stage == nullptr || stage->operand(0)->uses().size() != 1) return nullptr;
  const std::vector<Value*> arguments = fused.regions().front()->arguments();
  const auto argument = std::ranges::find(arguments, stage->operand(0));
  if (argument == arguments.end()) return nullptr;
  const Value* feature_map = fused.operand(argument - arguments.begin());
  Node* upstream = feature_map->producer();
  // The producer must not rearrange its result, as by a transpose or a reshape, since a chain passes on lines
  // as they are computed.
  const bool is_linked = feature_map->uses().size() == 1 && upstream != nullptr &&
                         &upstream->block() == &fused.block() && stage_in(*upstream, target) != nullptr &&
                         loops::Group(*upstream->regions().front()).rearrangements().empty() &&
                         result_bytes(upstream) > target.level2_bytes;
  return is_linked ? upstream : nullptr;
}

/// Replaces the `fused` nodes by a single one that contains all their bodies.
void make_chain(const KernelSequence& sequence) {
  std::vector<Node*> nodes;
  for (Node* fused : sequence) nodes = joined(std::move(nodes), passes::dissolve(*fused));
  // Nodes that cost nothing, such as `unpack`, are left out, since each kernel that uses one gets a copy.
  std::erase_if(nodes, [](const Node* node) { return passes::is_immediate(*node); });
  passes::outline(nodes);
}

void split_into_chains(const KernelSequence& sequence, const Target& target) {
  if (sequence.size() < 2) return;
  std::int64_t weight_bytes = 0;
  for (const Node* fused : sequence) {
    const Node& stage = *stage_in(*fused, target);
    if (stage.operands().size() > 1) weight_bytes += estimate(stage.operand(1)->type().bytes());
  }
  if (sequence.size() <= longest_chain && weight_bytes <= target.level2_bytes / 2)
    return make_chain(sequence);
  const std::size_t cut =
      std::ranges::min_element(sequence.begin(), sequence.end() - 1, {}, result_bytes) - sequence.begin() + 1;
  split_into_chains(part(sequence, 0, cut), target);
  split_into_chains(part(sequence, cut, sequence.size()), target);
}

}  // namespace

void chain_kernels(graph::Function& function, const Target& target) {
  // Cutting a sequence takes quadratic time.
  constexpr std::size_t longest_sequence = 8 * longest_chain;
  passes::for_each_unfused_block(*function.body, [&](graph::Block& block) {
    std::vector<KernelSequence> sequences;
    std::unordered_map<const Node*, std::size_t> sequence_of;
    for (Node& node : block.nodes()) {
      const Node* upstream = chainable_producer(node, target);
      const bool extends =
          upstream != nullptr && sequences[sequence_of.at(upstream)].size() < longest_sequence;
      if (!extends) sequences.emplace_back();
      sequences[sequence_of[&node] = extends ? sequence_of.at(upstream) : sequences.size() - 1].push_back(
          &node);
    }
    for (const KernelSequence& sequence : sequences) split_into_chains(sequence, target);
  });
}

}  // namespace ingot::cpu
