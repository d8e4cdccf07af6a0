// The partitioner's view of a device: what it can run, how fast, and in how much memory.
#pragma once

#include <functional>
#include <optional>

#include "ingot/layout.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::partition {

/// The callbacks forward to the device's back end (ingot/backend.hpp).
struct DeviceInfo {
  /// The name in messages, such as "device 1 (opencl)".
  std::string name;
  /// Devices of the same kind can run each other's parts, at the same speed.
  std::string kind;
  /// Whether its back end is Ingot's own and not a plug-in. A native device accepts any dims, checks shape
  /// requirements and converts layouts.
  bool is_native;
  /// Whether a part's inputs and outputs are copied to the device's memory, as on a GPU.
  bool stages_boundaries;
  /// Whether it supports closures, references and values of data types.
  bool takes_objects;
  std::optional<std::int64_t> memory;

  std::function<bool(const graph::Node&)> supports;
  std::function<double(const graph::Node&)> seconds;
  std::function<double(std::int64_t bytes)> transfer_seconds;
  std::function<std::int64_t(const graph::Node&, std::int64_t bytes)> weight_bytes;
  std::function<Layout(const graph::Value*)> layout;
};

}  // namespace ingot::partition
