// Groups the nodes of a part into layers, and assigns DRAM addresses to the tensors between the layers.
#pragma once

#include "compiler/constants.hpp"
#include "compiler/images.hpp"
#include "device/program.hpp"

namespace npu {

struct Fused {
  /// The routine, complete except for its instructions.
  Routine routine;
  /// The layers, in topological order.
  std::vector<Layer> layers;
};

/// Fuses the nodes that have the batch dim `batch`. No node that the device supports mixes two batch dims.
Fused fuse(const ingot::GraphView& graph, const Batch& batch, Constants& constants);

}  // namespace npu
