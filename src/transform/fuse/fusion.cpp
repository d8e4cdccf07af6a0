// Operator fusion along the post-dominator tree. Every node starts as a group. A group may join the one that
// holds its last node's immediate post-dominator, together with all that lies between them, so a group always
// has one result and never waits on itself. `can_share_kernel` judges each such union by operator family.
//
// There are sweeps, so that the most valuable fusion wins a contested node: contractions and pools take
// their epilogues, then row reductions take theirs, and then whatever is left joins its readers. A
// fourth is for groups that end by rounding to codes or to bf16. Until then, what widens those again joins
// its own readers, so that it is the narrow value that is stored.
#include "ir/ops/elementwise.hpp"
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

/// LLVM's time grows faster than a kernel does.
constexpr std::size_t largest_group = 48;

enum class Sweep : std::uint8_t { epilogues, rows, rest, roundings };

bool is_widened_again(const Node& node) {
  const bool rounds = node.as<ops::Requantize>() != nullptr ||
                      (node.as<ops::Cast>() != nullptr && node.result()->dtype() == DType::bf16);
  return rounds && std::ranges::any_of(node.result()->uses(), [](const graph::Use& use) {
           return use.node->as<ops::Cast>() != nullptr && is_float(use.node->result()->dtype());
         });
}

class Fuser {
 public:
  explicit Fuser(graph::Block& block) {
    for (Node& node : block.nodes()) {
      if (!is_computed(node) || is_immediate(node)) continue;
      const int number = static_cast<int>(vertices_.size());
      numbers_[&node] = number;
      vertices_.push_back({.node = &node, .group = number, .members = {number}});
    }
    for (std::size_t i = vertices_.size(); i-- > 0;) link(vertices_[i]);
  }

  void run() {
    for (const Sweep sweep : {Sweep::epilogues, Sweep::rows, Sweep::rest, Sweep::roundings}) {
      for (const Vertex& vertex : vertices_) {
        check_stop();
        if (!vertex.members.empty() && vertex.dominator != none && sweep_of(vertex.members) <= sweep)
          grow(vertex);
      }
    }
    for (const Vertex& vertex : vertices_) {
      const std::vector<Node*> nodes = nodes_of(vertex.members);
      if (!std::ranges::all_of(nodes, [](const Node* node) { return is_alias(*node); })) outline(nodes);
    }
  }

 private:
  static constexpr int none = -1;

  /// Vertices are numbered in program order, and a group has the number of its last.
  struct Vertex {
    Node* node;
    std::vector<int> readers;
    int dominator = none;
    int group;
    std::vector<int> members;  ///< ascending; empty unless this is the last of its group
  };

  void link(Vertex& vertex) {
    for (const graph::Use& use : vertex.node->result()->uses()) {
      const auto reader = numbers_.find(use.node);
      vertex.readers.push_back(reader != numbers_.end() ? reader->second : none);
    }
    if (vertex.readers.empty()) return;
    vertex.dominator = vertex.readers.front();
    for (const int reader : vertex.readers) vertex.dominator = common_dominator(vertex.dominator, reader);
  }

  /// Gives up on one that is too far away to fuse with, which keeps the pass linear.
  int common_dominator(int a, int b) const {
    for (std::size_t steps = 0; a != b; ++steps) {
      if (a == none || b == none || steps == largest_group) return none;
      int& earlier = a < b ? a : b;
      earlier = vertices_[earlier].dominator;
    }
    return a;
  }

  std::vector<Node*> nodes_of(const std::vector<int>& members) const {
    return mapped(members, [&](int member) { return vertices_[member].node; });
  }

  Sweep sweep_of(const std::vector<int>& members) const {
    if (is_widened_again(*vertices_[members.back()].node)) return Sweep::roundings;
    for (const Node* node : nodes_of(members)) {
      if (is_anchor(*node)) return ops::reduces_rows(*node) ? Sweep::rows : Sweep::epilogues;
    }
    return Sweep::rest;
  }

  void grow(const Vertex& last) {
    const int target = vertices_[last.dominator].group;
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
    if (!can_share_kernel(nodes_of(members))) return;
    for (const int member : members) {
      vertices_[member].group = target;
      vertices_[member].members.clear();
    }
    vertices_[target].members = std::move(members);
  }

  std::vector<Vertex> vertices_;
  std::unordered_map<const Node*, int> numbers_;
};

}  // namespace

void fuse(graph::Function& function) {
  dequantize_for_each_reader(function);
  for_each_unfused_block(*function.body, [](graph::Block& block) { Fuser(block).run(); });
}

}  // namespace ingot::passes
