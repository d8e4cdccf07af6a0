// Calibration and quantization by themselves. `compile` does both when its options ask for them.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/array.hpp"
#include "ingot/program.hpp"
#include "ingot/scheme.hpp"

namespace ingot::inline v1 {

struct Options;

/// The statistics of a model's activations on some data. It serves any scheme, and any shapes.
class CalibrationProfile {
 public:
  static CalibrationProfile load(const std::filesystem::path& path);
  /// Writes a `.json` file.
  void save(const std::filesystem::path& path) const;

  /// How many it was taken from.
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
  /// These say how images are read, as in `ImageOptions`.
  std::vector<double> mean{};
  std::vector<double> deviation{};
  std::string fit = "stretch";
  double fill = 0;
};

/// Gives the inputs of one run at each call, and nothing after the last.
using SampleStream = std::function<std::optional<std::map<std::string, Array>>()>;

using Calibration = std::variant<std::monostate, std::vector<std::map<std::string, Array>>, SampleStream,
                                 CalibrationFiles, CalibrationProfile>;

/// Runs an instrumented copy of the model on `options.calibration`.
CalibrationProfile calibrate(const Program& program, const Options& options);

struct Quantized {
  /// It has the source's ports, and compiles for any target with the precision `f32`.
  Program program;
  QuantizationReport report;
};

/// Quantizes as the precision or scheme, calibration, rules and budget of `options` say, and measures the
/// outputs' errors on the first of the calibration data. `by_layer` adds a run of those for each layer.
Quantized quantize(const Program& program, const Options& options, bool by_layer = true);

}  // namespace ingot::inline v1
