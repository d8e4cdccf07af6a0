// Step 2 of partitioning (see units.hpp): the cost model. It asks each device's back end for the time and
// memory of each unit at typical sizes, and then applies the user's pins, which force units onto devices. For
// example, the pin {"matmul": 1} leaves each matrix product with a cost on device 1 alone.
#pragma once

#include <map>

#include "transform/partition/device_info.hpp"
#include "transform/partition/units.hpp"

namespace ingot::partition {

/// Maps the name of a source node or of an operator to the index of the device that must run it.
using Pins = std::map<std::string, std::int64_t>;

/// The estimated cost of one unit on one device.
struct DeviceCost {
  /// Includes the transfers of the function's own inputs and outputs.
  double seconds;
  std::int64_t weight_bytes;
};

struct UnitCosts {
  /// The cost on each device. It is empty if the device cannot run the unit, or a pin rules it out.
  std::vector<std::optional<DeviceCost>> by_device;
  /// The estimated memory of the unit's operands and results.
  std::int64_t working_bytes;
  /// The bytes that earlier units produce for this and later units. A cut just before this unit transfers
  /// them.
  std::int64_t crossing_bytes;
  /// Whether the unit would be fused into the kernel of the unit before it.
  bool fuses_backward;
};

/// Returns the costs of each unit. Throws if no device can run some unit, or if a pin cannot be met.
std::vector<UnitCosts> estimate_costs(const Units& units, std::span<const DeviceInfo> devices,
                                      const Pins& pins);

}  // namespace ingot::partition
