// Step 4 of partitioning (see units.hpp): groups the assigned units into parts, and connects the parts with
// edges.
#pragma once

#include <span>

#include "transform/partition/boundary.hpp"
#include "transform/partition/device_info.hpp"

namespace ingot::partition {

/// One part before it is compiled: the nodes that run together on a device, and their inputs and outputs.
struct Subgraph {
  std::size_t device;
  /// Nodes of the original function, in program order. A part that only converts layouts has none.
  Nodes nodes{};
  Boundary boundary{};
  /// The edge of each import, numbered as in runtime/module/plan.hpp.
  std::vector<std::size_t> edges{};
};

struct Cut {
  /// The parts, in topological order.
  std::vector<Subgraph> parts;
  /// The edge of each of the function's outputs.
  std::vector<std::size_t> outputs;
};

/// `assignment` holds the device of each unit.
Cut cut(const Units& units, const std::vector<std::size_t>& assignment, std::span<const DeviceInfo> devices);

}  // namespace ingot::partition
