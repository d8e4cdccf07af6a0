// The parts of a partitioned model once they are compiled, and what their summaries say.
#pragma once

#include "api/internals.hpp"
#include "runtime/module/plan.hpp"
#include "transform/partition/cut.hpp"

namespace ingot::api {

struct CompiledPiece {
  const partition::Piece* piece;
  runtime::Image image;
  /// Its site, and then those of its replicas.
  std::vector<std::size_t> devices;
  /// All that it holds on each.
  std::int64_t bytes;
};

/// For a plug-in's driver. Its signature has the packed types.
runtime::Image image_of(const ForeignBinary& binary, const Part& part, const std::string& target);

/// The weights and the workspace, by a summary whose dims all have values.
std::int64_t bytes_held_by(const runtime::Image& image);
std::int64_t bytes_on(std::size_t device, const std::vector<CompiledPiece>& parts);

/// A module's summary for all the parts together, with `devices` and `parts` (docs/devices.md).
std::string summarize_cut(const runtime::Signature& signature, const runtime::Plan& plan,
                          const std::vector<CompiledPiece>& parts);

}  // namespace ingot::api
