// Graphs. Nodes run as late as their dependencies allow, so an edge that is missing changes the result.
#include "graphs.hpp"

#include <algorithm>
#include <array>
#include <set>

using namespace emulator;

namespace {

struct KernelParameters {
  Function* function;
  std::array<unsigned, 3> blocks;
  std::array<unsigned, 3> threads;
  unsigned shared_bytes;
  std::int64_t** arguments;
};

struct Executable {
  std::vector<const Node*> order;
  /// The executable's own copy of each node's work, keyed by the source graph's node.
  std::map<const Node*, std::vector<Work>> work;
};

/// Returns the nodes of the graphs that have not been destroyed.
std::set<const Node*>& live_nodes() {
  static std::set<const Node*> nodes;
  return nodes;
}

std::vector<const Node*> order_of(const Graph& graph) {
  std::vector<const Node*> order;
  std::set<const Node*> seen;
  const auto visit = [&](const auto& self, const Node* node) -> void {
    if (!seen.insert(node).second) return;
    for (const Node* dependency : node->dependencies) self(self, dependency);
    order.push_back(node);
  };
  for (std::size_t i = graph.nodes.size(); i-- > 0;) visit(visit, &graph.nodes[i]);
  return order;
}

std::vector<Work> work_of(const Graph& graph) {
  std::vector<Work> work;
  for (const Node* node : order_of(graph)) work.insert(work.end(), node->work.begin(), node->work.end());
  return work;
}

std::vector<Work> work_of(const KernelParameters& kernel) {
  return {kernel_work(*kernel.function, kernel.blocks[0], kernel.threads[0], kernel.arguments)};
}

int add_node(Node** node, Graph* graph, std::span<const Node* const> dependencies, const auto& contents) {
  return in_context([&] {
    if (!std::ranges::all_of(dependencies, [](const Node* each) { return live_nodes().contains(each); }))
      return invalid_value;
    *node = &graph->nodes.emplace_back(Node{work_of(contents), {dependencies.begin(), dependencies.end()}});
    live_nodes().insert(*node);
    return success;
  });
}

int set_node(Executable* executable, const Node* node, const auto& contents) {
  return in_context([&] {
    tally("node updates");
    std::vector<Work> work = work_of(contents);
    if (!live_nodes().contains(node) || !executable->work.contains(node) ||
        !std::ranges::equal(work, node->work, {}, &Work::kind, &Work::kind))
      return invalid_value;
    executable->work[node] = std::move(work);
    return success;
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

int cuGraphCreate(Graph** graph, unsigned flags) {
  return in_context([&]() -> int { return flags == 0 ? give(graph, new Graph) : invalid_value; });
}

int cuGraphDestroy(Graph* graph) {
  return in_context([&] {
    for (const Node& node : graph->nodes) live_nodes().erase(&node);
    delete graph;
    return success;
  });
}

int cuGraphAddKernelNode_v2(Node** node, Graph* graph, const Node* const* dependencies, std::size_t count,
                            const KernelParameters* kernel) {
  return add_node(node, graph, {dependencies, count}, *kernel);
}

int cuGraphAddChildGraphNode(Node** node, Graph* graph, const Node* const* dependencies, std::size_t count,
                             const Graph* child) {
  return add_node(node, graph, {dependencies, count}, *child);
}

int cuGraphInstantiateWithFlags(Executable** executable, const Graph* graph, unsigned long long) {
  return in_context([&] {
    tally("graphs made");
    *executable = new Executable{order_of(*graph), {}};
    for (const Node& node : graph->nodes) (*executable)->work[&node] = node.work;
    return success;
  });
}

int cuGraphExecDestroy(Executable* executable) {
  return in_context([&] {
    tally("graphs destroyed");
    delete executable;
    return success;
  });
}

int cuGraphExecKernelNodeSetParams_v2(Executable* executable, const Node* node,
                                      const KernelParameters* kernel) {
  return set_node(executable, node, *kernel);
}

int cuGraphExecChildGraphNodeSetParams(Executable* executable, const Node* node, const Graph* child) {
  return set_node(executable, node, *child);
}

int cuGraphLaunch(const Executable* executable, void* stream) {
  return in_context([&] {
    tally("graph launches");
    for (const Node* node : executable->order) {
      for (const Work& work : executable->work.at(node)) {
        if (const Status status = enqueue(stream, work); status != success) return status;
      }
    }
    return success;
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
