// Operator fusion along the post-dominator tree, as in TVM. Every node starts as a group. A group may join
// the group of its last node's immediate post-dominator, together with all nodes between them, so a group
// always has one result and there are no cycles. `can_share_kernel` judges each such union by operator
// family. With braces for `fused` nodes:
//
//   y = conv(x, w) + b;  z = y * sigmoid(y);  conv(z, v)
//   →  z = {y = conv(x, w) + b;  y * sigmoid(y)};  {conv(z, v)}
//
// Fusion runs in rounds, so that the most valuable fusion wins a contested node: contractions and pools take
// their epilogues, then row reductions take theirs, and then whatever is left joins its readers. A fourth
// round is for groups that end by rounding to quantized values or to bf16. By then, the casts that widen
// those values again have joined their own readers, so the narrow value is the one that is stored.
#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/quantization.hpp"
#include "ir/ops/reductions.hpp"
#include "support/stopping.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/fuse/outlining.hpp"
#include "transform/passes.hpp"
#include "transform/quantize/dequantized.hpp"

namespace ingot::passes {
namespace {

using graph::Node;

/// The limit on nodes in a kernel. LLVM's compile time grows faster than a kernel's size.
constexpr std::size_t largest_group = 48;

enum class FusionRound : std::uint8_t { epilogues, rows, rest, roundings };

bool is_widened_again(const Node& node) {
  const bool rounds = node.as<ops::Requantize>() != nullptr ||
                      (node.as<ops::Cast>() != nullptr && node.result()->dtype() == DType::bf16);
  return rounds && std::ranges::any_of(node.result()->uses(), [](const graph::Use& use) {
           return use.node->as<ops::Cast>() != nullptr && is_float(use.node->result()->dtype());
         });
}

/// Whether a node reshapes between a wide broadcast and the symbol that names it. That is free outside a
/// kernel. Inside one, it would divide every index by dims that are not known to cancel.
bool renames_dims(const Node& node) {
  return node.as<ops::Reshape>() != nullptr &&
         node.result()->type().elements() != node.operand(0)->type().elements() &&
         std::ranges::any_of(joined(node.operand(0)->shape(), node.result()->shape()),
                             ops::is_wide_broadcast);
}

class Fuser {
 public:
  Fuser(graph::Block& block, bool transposes_in_blocks) : transposes_in_blocks_(transposes_in_blocks) {
    for (Node& node : block.nodes()) {
      if (!is_computed(node) || is_immediate(node) || renames_dims(node)) continue;
      const int number = static_cast<int>(vertices_.size());
      numbers_[&node] = number;
      vertices_.push_back({.node = &node, .group = number, .members = {number}});
    }
    for (std::size_t i = vertices_.size(); i-- > 0;) link(vertices_[i]);
  }

  void run() {
    for (const FusionRound round :
         {FusionRound::epilogues, FusionRound::rows, FusionRound::rest, FusionRound::roundings}) {
      for (const Vertex& vertex : vertices_) {
        check_stop();
        if (!vertex.members.empty() && vertex.ipdom != none && round_of(vertex.members) <= round)
          merge_into_post_dominator(vertex);
      }
    }
    for (const Vertex& vertex : vertices_) {
      const std::vector<Node*> nodes = nodes_of(vertex.members);
      if (!std::ranges::all_of(nodes, [](const Node* node) { return is_alias(*node); })) outline(nodes);
    }
  }

 private:
  static constexpr int none = -1;

  /// A node that may be fused. Vertices are numbered in program order, and a group has the number of its
  /// last.
  struct Vertex {
    Node* node;
    std::vector<int> readers;
    int ipdom = none;  ///< the immediate post-dominator
    int group;
    std::vector<int> members;  ///< ascending; empty unless this is the last of its group
  };

  /// Finds a vertex's readers and its immediate post-dominator. Later vertices must be linked already.
  void link(Vertex& vertex) {
    for (const graph::Use& use : vertex.node->result()->uses()) {
      const auto reader = numbers_.find(use.node);
      vertex.readers.push_back(reader != numbers_.end() ? reader->second : none);
    }
    if (vertex.readers.empty()) return;
    vertex.ipdom = vertex.readers.front();
    for (const int reader : vertex.readers) vertex.ipdom = common_post_dominator(vertex.ipdom, reader);
  }

  /// Returns the nearest common post-dominator. It gives up on one that is too far away to fuse with, which
  /// keeps the pass linear.
  int common_post_dominator(int a, int b) const {
    for (std::size_t steps = 0; a != b; ++steps) {
      if (a == none || b == none || steps == largest_group) return none;
      int& earlier = a < b ? a : b;
      earlier = vertices_[earlier].ipdom;
    }
    return a;
  }

  std::vector<Node*> nodes_of(const std::vector<int>& members) const {
    return mapped(members, [&](int member) { return vertices_[member].node; });
  }

  FusionRound round_of(const std::vector<int>& members) const {
    if (is_widened_again(*vertices_[members.back()].node)) return FusionRound::roundings;
    for (const Node* node : nodes_of(members)) {
      if (is_anchor(*node)) return ops::reduces_rows(*node) ? FusionRound::rows : FusionRound::epilogues;
    }
    return FusionRound::rest;
  }

  /// Merges the group that ends at `last` into its post-dominator's, with all groups between, if allowed.
  void merge_into_post_dominator(const Vertex& last) {
    const int target = vertices_[last.ipdom].group;
    std::vector<int> groups{last.group};
    std::vector<int> members;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const Vertex& vertex = vertices_[groups[i]];
      members = joined(std::move(members), vertex.members);
      if (members.size() > largest_group) return;
      if (groups[i] == target) continue;
      for (const int reader : vertex.readers) {
        if (!contains(groups, vertices_[reader].group)) groups.push_back(vertices_[reader].group);
      }
    }
    std::ranges::sort(members);
    if (!can_share_kernel(nodes_of(members), transposes_in_blocks_)) return;
    for (const int member : members) {
      vertices_[member].group = target;
      vertices_[member].members.clear();
    }
    vertices_[target].members = std::move(members);
  }

  bool transposes_in_blocks_;
  std::vector<Vertex> vertices_;
  std::unordered_map<const Node*, int> numbers_;
};

}  // namespace

void fuse(bool transposes_in_blocks, graph::Function& function) {
  dequantize_for_each_reader(function);
  for_each_unfused_block(*function.body,
                         [&](graph::Block& block) { Fuser(block, transposes_in_blocks).run(); });
}

}  // namespace ingot::passes
