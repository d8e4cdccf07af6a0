// Replays launches as CUDA graphs, to cut launch overhead. The CPU side of a model runs in full on every
// call, with its dims, branches and loops, but only records its steps. A sequence of kernels that has been
// seen before is launched as one CUDA graph, after patching the nodes whose sizes or addresses changed.
#pragma once

#include <map>
#include <optional>

#include "runtime/cuda/settings.hpp"
#include "runtime/cuda/steps.hpp"

namespace ingot::runtime::cuda {

/// A linear CUDA graph with a node for each step. Each method throws Error, after which the graph is
/// unusable.
class Graph {
 public:
  /// Plans must have run before, since their first run may do what a capture forbids.
  Graph(Steps steps, Handle stream);

  /// Patches the graph to match `steps`, which must have the same identities in the same order. Launches in
  /// progress are not affected.
  void update(const Steps& steps);
  void launch() const;

 private:
  Steps steps_;
  Handle stream_;
  /// Kept because the driver identifies the executable's nodes by those of its source graph.
  Owned source_;
  std::vector<Handle> nodes_;
  Owned executable_;
  KernelCall call_;
};

/// One stream's cache of CUDA graphs, keyed by the sequence of step identities, with LRU eviction.
class Replayer {
 public:
  Replayer(Handle stream, const Settings& settings) : stream_(stream), settings_(settings) {}

  /// Submits steps to the stream, as a graph or one at a time.
  void run(const Steps& steps);

 private:
  struct Sequence {
    /// How many more times the sequence runs step by step. Building a graph costs more than one run saves.
    int runs_before_graph = 1;
    std::uint64_t last_use = 0;
    std::optional<Graph> graph;
  };

  Sequence& find_or_add_sequence(const Steps& steps);
  /// Returns a graph that is up to date with `steps`, or null if they should run one at a time.
  const Graph* build_or_update_graph(const Steps& steps);

  Handle stream_;
  const Settings& settings_;
  std::map<std::vector<const void*>, Sequence> sequences_;
  std::vector<const void*> identities_;
  std::uint64_t uses_ = 0;
};

}  // namespace ingot::runtime::cuda
