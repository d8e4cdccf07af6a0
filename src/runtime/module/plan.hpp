// A model that is cut into parts for several devices. Its file is a bundle of a plan, a front, which has the
// model's signature and summary but no code, and an image for each part.
#pragma once

#include <cstdint>
#include <vector>

#include "ingot/device.hpp"
#include "runtime/module/image.hpp"

namespace ingot::runtime {

/// The tensors of a run travel on wires. Those are numbered: first the model's inputs, then an empty
/// `uint8[0, symbol]` for each of its symbols, and then the outputs of each part in turn.
using Wire = std::size_t;

struct PlannedPart {
  /// Positions in `Plan::devices`. Each holds a replica.
  std::vector<std::size_t> devices;
  /// All are of the model's inputs or of earlier parts.
  std::vector<Wire> inputs;
};

struct Plan {
  std::vector<ingot::Device> devices;
  std::vector<PlannedPart> parts;
  /// All are of parts.
  std::vector<Wire> outputs;
};

struct Partitioned {
  Plan plan;
  /// One for each part.
  std::vector<Image> images;
};

/// So many runs have their inputs and outputs on a GPU: while one computes, the other downloads or uploads.
inline constexpr std::int64_t buffer_sets = 2;

inline Wire first_wire_of_parts(const Signature& model) { return model.inputs.size() + model.symbols.size(); }

/// Makes one file, and gives its front.
Image join_parts(const Signature& signature, std::string_view summary, const Partitioned& model);

/// Whether an image is the front of such a file.
bool is_partitioned(const Image& image);
/// Throws LoadError.
Partitioned read_parts(const Image& front);

inline constexpr std::string_view plan_tag = "plan";

}  // namespace ingot::runtime
