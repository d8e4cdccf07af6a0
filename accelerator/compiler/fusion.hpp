// From the nodes of a part to layers, and to places in DRAM for the tensors between those.
#pragma once

#include "compiler/constants.hpp"
#include "compiler/images.hpp"
#include "device/program.hpp"

namespace npu {

struct Fused {
  /// Whole, but for its instructions.
  Routine routine;
  /// Each comes after those whose results it reads.
  std::vector<Layer> layers;
};

/// Takes the nodes of one batch dim. No node that the device supports joins two.
Fused fuse(const ingot::GraphView& graph, const Batch& batch, Constants& constants);

}  // namespace npu
