// The compiled parts of a partitioned model, and the JSON summary that describes them.
#pragma once

#include "api/internals.hpp"
#include "runtime/module/plan.hpp"
#include "transform/partition/cut.hpp"

namespace ingot::api {

struct CompiledPart {
  const partition::Subgraph* subgraph;
  runtime::Image image;
  /// The device that the part was assigned to, followed by those of its replicas.
  std::vector<std::size_t> devices;
  /// The memory that the part holds on each of those devices.
  std::int64_t bytes;
};

/// Wraps a plug-in's binary in an image for its driver to run. The image's signature has the packed types.
runtime::Image image_of(const ForeignBinary& binary, const Part& part, const std::string& target);

/// Returns the bytes of an image's weights and workspace. All dims in its summary must have values.
std::int64_t bytes_held_by(const runtime::Image& image);
std::int64_t bytes_on(std::size_t device, const std::vector<CompiledPart>& parts);

/// Returns the module summary of all parts together, with the extra keys `devices` and `parts`
/// (docs/reference/devices.md).
std::string summarize_cut(const runtime::Signature& signature, const runtime::PartitionPlan& plan,
                          const std::vector<CompiledPart>& parts);

}  // namespace ingot::api
