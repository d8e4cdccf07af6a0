// The forms of calibration data, from which quantization learns the ranges of a model's activations.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/array.hpp"

namespace ingot::inline v1 {

/// The statistics of a model's activations on some data. One profile serves any scheme and any shapes.
class CalibrationProfile {
 public:
  static CalibrationProfile load(const std::filesystem::path& path);
  /// Writes a `.json` file.
  void save(const std::filesystem::path& path) const;

  /// Returns the number of runs from which the statistics were taken.
  std::int64_t runs() const;

 private:
  friend struct Internals;
  struct State;

  explicit CalibrationProfile(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

/// An `.npz` or `.npy` file, a folder of such files or of images, or a saved profile.
struct CalibrationFiles {
  std::filesystem::path path;
  // The other fields say how images are read, as those of `ImageOptions` do.
  std::vector<double> mean{};
  std::vector<double> deviation{};
  std::string fit = "stretch";
  double fill = 0;
};

/// Returns the inputs of one run at each call, and nothing after the last.
using SampleStream = std::function<std::optional<NamedArrays>()>;

using Calibration = std::variant<std::monostate, std::vector<NamedArrays>, SampleStream, CalibrationFiles,
                                 CalibrationProfile>;

}  // namespace ingot::inline v1
