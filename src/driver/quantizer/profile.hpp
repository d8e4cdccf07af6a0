#pragma once

#include <filesystem>
#include <map>

#include "driver/quantizer/statistics.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::quantization {

/// What calibration learns. docs/quantization.md describes its file.
struct Profile {
  /// The model's `fingerprint`.
  std::string model;
  std::int64_t runs = 0;
  /// By the names that `annotate` gives.
  std::map<std::string, Statistics> activations;

  static Profile read(const std::filesystem::path& path);
  /// The contents of its file.
  std::string text() const;
};

/// A hash of a source model's weights and the names of its inputs. It ignores how the graph is written, which
/// another version of an importer may change.
std::string fingerprint(const graph::Function& source);

}  // namespace ingot::quantization
