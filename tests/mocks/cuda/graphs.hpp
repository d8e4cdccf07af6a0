#pragma once

#include <deque>

#include "streams.hpp"

namespace emulator {

struct Node {
  /// The work is one kernel, or all of a child graph.
  std::vector<Work> work;
  std::vector<const Node*> dependencies;
};

struct Graph {
  /// Adds a node that depends on the last one.
  void append(std::vector<Work> work) {
    nodes.push_back({std::move(work),
                     nodes.empty() ? std::vector<const Node*>() : std::vector<const Node*>{&nodes.back()}});
  }

  std::deque<Node> nodes;
};

}  // namespace emulator
