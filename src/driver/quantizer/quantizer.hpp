// From a source function to a quantized one: prepare, calibrate, annotate, insert, measure.
#pragma once

#include "driver/quantizer/calibration.hpp"

namespace ingot::quantization {

/// What is known of the model's inputs: nothing, data, or a profile of data.
using Evidence = std::variant<std::monostate, Batches, std::shared_ptr<const Profile>>;

/// Which errors a report has, if there is data to measure them on.
enum class Detail : std::uint8_t { weights, outputs, layers };

struct Request {
  Policy policy;
  Evidence evidence;
  /// The most error that any output may have. It needs data.
  std::optional<double> budget;
  Detail detail = Detail::weights;
};

struct Result {
  graph::Function function;
  QuantizationReport report;
};

Profile take_profile(const graph::Function& source, const Policy& policy, const Batches& batches,
                     const Workshop& workshop);

Result quantize(const graph::Function& source, const Request& request, const Workshop& workshop);

}  // namespace ingot::quantization
