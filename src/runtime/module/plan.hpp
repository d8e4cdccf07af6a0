// The stored form of a model that is partitioned over several devices. Its file is a bundle that holds a
// `PartitionPlan`, a front image, which has the model's signature and summary but no code, and an image for
// each part.
#pragma once

#include <cstdint>
#include <vector>

#include "ingot/device.hpp"
#include "runtime/module/image.hpp"

namespace ingot::runtime {

/// Identifies a tensor that passes into, between or out of the parts. The model's inputs are numbered first,
/// then an empty `uint8[0, symbol]` that carries the value of each symbol, and then the outputs of each part
/// in order.
using EdgeId = std::size_t;

struct PlannedPart {
  /// The devices that each hold a replica of the part, as positions in `PartitionPlan::devices`.
  std::vector<std::size_t> devices;
  /// The source of each input, which is an input or a symbol of the model, or an output of an earlier part.
  std::vector<EdgeId> inputs;
};

/// The dataflow graph of the parts, in topological order, and their placement on devices.
struct PartitionPlan {
  std::vector<ingot::Device> devices;
  std::vector<PlannedPart> parts;
  /// The source of each output of the model, which is an output of a part.
  std::vector<EdgeId> outputs;
};

struct Partitioned {
  PartitionPlan plan;
  /// The image of each part.
  std::vector<Image> images;
};

/// Double buffering: the number of runs that have their inputs and outputs on a GPU. One transfers while
/// another computes.
inline constexpr std::int64_t buffer_sets = 2;

inline EdgeId first_part_output_edge(const Signature& model) {
  return model.inputs.size() + model.symbols.size();
}

/// Bundles the parts into one file, and returns its front image.
Image join_parts(const Signature& signature, std::string_view summary, const Partitioned& model);

/// Returns whether an image is the front image of a partitioned model.
bool is_partitioned(const Image& image);
/// Reads and verifies the plan and the parts. Throws LoadError.
Partitioned read_parts(const Image& front);

inline constexpr std::string_view plan_tag = "plan";

}  // namespace ingot::runtime
