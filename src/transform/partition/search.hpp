// Step 3 of partitioning (see units.hpp): assigns each unit to a device, by beam search. For example, four
// units of 10 ms and 1 GB each, on two equal devices of 3 GB with cheap transfers, are assigned as
// [0, 0, 1, 1]: one device cannot hold them all, and this balances the load with a single cut.
#pragma once

#include "transform/partition/costs.hpp"

namespace ingot::partition {

struct Assignment {
  /// The device of each unit.
  std::vector<std::size_t> devices;
  /// The estimated memory use of each device.
  std::vector<std::int64_t> bytes;
};

/// Returns the best assignment found that fits the devices' memories, or nothing. Leaves devices unused where
/// replicas on them would do better than parts of their own.
std::optional<Assignment> assign(std::span<const UnitCosts> costs, std::span<const DeviceInfo> devices);

}  // namespace ingot::partition
