// Measures quantization error by running the float and the quantized model on the same samples.
#pragma once

#include "driver/quantizer/annotation.hpp"
#include "driver/quantizer/profile.hpp"
#include "driver/quantizer/samples.hpp"

namespace ingot::quantization {

using OutputErrors = std::vector<QuantizationReport::Output>;

/// Returns the largest error of any output.
double worst(const OutputErrors& outputs);

/// Compares quantized functions with a prepared float function on some samples.
class ErrorMeter {
 public:
  ErrorMeter(const graph::Function& prepared, std::vector<Sample> samples, const driver::Options& options);

  std::int64_t samples() const { return std::ssize(samples_); }
  OutputErrors measure(const graph::Function& quantized) const;

  struct LayerErrors {
    /// The relative error of the layer's own result. It is empty for a layer inside a loop or a branch.
    std::optional<double> own;
    /// The largest error that the layer causes in the model's outputs: its sensitivity.
    std::optional<double> of_outputs;
  };
  /// Returns the errors of each layer when it alone is quantized. A layer that stays float has none.
  std::vector<LayerErrors> measure_layers(Policy policy, const Profile& profile) const;

 private:
  const graph::Function& prepared_;
  std::vector<Sample> samples_;
  const driver::Options& options_;
  runtime::Module exact_;
};

}  // namespace ingot::quantization
