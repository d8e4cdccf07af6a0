#pragma once

#include <functional>
#include <optional>

#include "ingot/layout.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::partition {

/// A device, as the partitioner sees it. The functions are those of its back end (ingot/backend.hpp).
struct Site {
  /// device 1 (opencl)
  std::string name;
  /// Sites of the same kind can run each other's parts, and as fast.
  std::string kind;
  /// Whether it is Ingot's own, and so takes any dims, checks requirements and converts layouts.
  bool is_general;
  /// Whether inputs and outputs take its memory too.
  bool stages_borders;
  /// Whether it takes closures, references and values of data types.
  bool takes_objects;
  std::optional<std::int64_t> memory;

  std::function<bool(const graph::Node&)> supports;
  std::function<double(const graph::Node&)> seconds;
  std::function<double(std::int64_t bytes)> transfer_seconds;
  std::function<std::int64_t(const graph::Node&, std::int64_t bytes)> weight_bytes;
  std::function<Layout(const graph::Value*)> layout;
};

}  // namespace ingot::partition
