// Replay. The host's program runs in full on every call, with its dims, branches and loops, and only writes
// its steps down. Steps that have come in the same order before are launched as one CUDA graph, in which the
// few whose sizes or addresses have changed are first patched.
#pragma once

#include <map>
#include <optional>

#include "runtime/cuda/settings.hpp"
#include "runtime/cuda/steps.hpp"

namespace ingot::runtime::cuda {

/// A chain with a node for each step. Each method throws Error, after which the graph is of no use.
class Graph {
 public:
  /// Plans must have run before, since their first run may do what a capture forbids.
  Graph(Steps steps, Handle stream);

  /// To steps of the same identities. Launches that are under way do not change.
  void update(const Steps& steps);
  void launch() const;

 private:
  Steps steps_;
  Handle stream_;
  /// The driver knows the executable's nodes by those of the graph that it came from.
  Owned source_;
  std::vector<Handle> nodes_;
  Owned executable_;
  KernelCall call_;
};

/// The graphs of one stream.
class Replayer {
 public:
  Replayer(Handle stream, const Settings& settings) : stream_(stream), settings_(settings) {}

  /// Gives steps to the stream, in whichever way is cheapest.
  void run(const Steps& steps);

 private:
  struct Sequence {
    /// How many more times it runs a step at a time. A graph costs more than one run saves.
    int patience = 1;
    std::uint64_t last_use = 0;
    std::optional<Graph> graph;
  };

  Sequence& sequence_of(const Steps& steps);
  const Graph* graph_of(const Steps& steps);

  Handle stream_;
  const Settings& settings_;
  std::map<std::vector<const void*>, Sequence> sequences_;
  std::vector<const void*> identities_;
  std::uint64_t uses_ = 0;
};

}  // namespace ingot::runtime::cuda
