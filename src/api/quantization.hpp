// Quantization is a step before the compiler: from a program and options to another program and simpler ones.
#pragma once

#include "driver/quantizer/quantizer.hpp"
#include "ingot/model.hpp"

namespace ingot::api {

/// Parses a precision. The float layers of a quantized model compute in f32.
Precision float_precision(const std::string& name);

/// Throws if the options have calibration data, rules or a budget that nothing would use.
bool asks_to_quantize(const Options& options);

Quantized quantize(const Program& program, const Options& options, quantization::Detail detail);

/// What is left to say of the compile of a quantized program.
Options after_quantization(Options options);

}  // namespace ingot::api
