// What quantization costs, measured by running compiled models side by side.
#pragma once

#include "driver/quantizer/annotation.hpp"
#include "driver/quantizer/profile.hpp"
#include "driver/quantizer/runner.hpp"

namespace ingot::quantization {

using OutputErrors = std::vector<QuantizationReport::Output>;

double worst(const OutputErrors& outputs);

/// A prepared float function and some samples, against which quantized ones are held.
class Yardstick {
 public:
  Yardstick(const graph::Function& prepared, std::vector<Sample> samples, const Workshop& workshop);

  std::int64_t samples() const { return std::ssize(samples_); }
  OutputErrors measure(const graph::Function& quantized) const;

  struct LayerErrors {
    std::optional<double> own;
    std::optional<double> of_outputs;
  };
  /// For each layer, when it alone is quantized. One that the policy leaves in float has none.
  std::vector<LayerErrors> measure_layers(Policy policy, const Profile& profile) const;

 private:
  const graph::Function& prepared_;
  std::vector<Sample> samples_;
  const Workshop& workshop_;
  Runner exact_;
};

}  // namespace ingot::quantization
