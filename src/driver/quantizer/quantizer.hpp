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

struct QuantizedProgram {
  graph::Program program;
  QuantizationReport report;
};

/// Calibrates a model without quantizing it.
Profile take_profile(const graph::Program& source, const Policy& policy, const Batches& batches,
                     const driver::Options& options);

/// Quantizes the entry point and its general version alike. Their layers are matched by name.
QuantizedProgram quantize(const graph::Program& source, const Request& request,
                          const driver::Options& options);

}  // namespace ingot::quantization
