// The entry point of post-training quantization. Its steps are prepare, calibrate, annotate, insert and
// measure, each in a file of this folder.
#pragma once

#include "driver/quantizer/calibration.hpp"

namespace ingot::quantization {

/// What is known of the model's inputs: nothing, data, or a profile of data.
using Evidence = std::variant<std::monostate, Batches, std::shared_ptr<const Profile>>;

/// Which errors a report includes, if there is data to measure them on.
enum class Detail : std::uint8_t { weights, outputs, layers };

struct Request {
  Policy policy;
  Evidence evidence;
  /// The largest error that any output may have. A budget needs calibration data.
  std::optional<double> budget;
  Detail detail = Detail::weights;
};

struct QuantizedFunction {
  graph::Function function;
  QuantizationReport report;
  /// The choices and the statistics that led to the function. The profile may be null.
  Policy policy{};
  std::shared_ptr<const Profile> profile{};
};

/// Calibrates a model without quantizing it.
Profile take_profile(const graph::Function& source, const Policy& policy, const Batches& batches,
                     const driver::Options& options);

QuantizedFunction quantize(const graph::Function& source, const Request& request,
                           const driver::Options& options);

/// Quantizes the general version of a function in the way that gave `model`.
graph::Function quantize_like(const graph::Function& general, const QuantizedFunction& model,
                              const driver::Options& options);

}  // namespace ingot::quantization
