// The calibration profile, which can be saved as JSON and used later in place of the data.
#pragma once

#include <filesystem>
#include <map>

#include "driver/quantizer/statistics.hpp"
#include "ir/graph/ir.hpp"

namespace ingot::quantization {

/// The statistics of a model's activations. docs/reference/formats.md describes the file.
struct Profile {
  /// The model's `fingerprint`.
  std::string model;
  std::int64_t runs = 0;
  /// The keys are the activations' names from `annotate`.
  std::map<std::string, Statistics> activations;

  static Profile read(const std::filesystem::path& path);
  /// Returns the contents of the profile's file.
  std::string text() const;
};

/// A hash of a source model's weights and the names of its inputs. It ignores how the graph is written, which
/// another version of an importer may change.
std::string fingerprint(const graph::Function& source);

}  // namespace ingot::quantization
