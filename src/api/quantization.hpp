// Quantization is a step before the compiler: it turns a program and its options into another program and
// simpler options.
#pragma once

#include "driver/quantizer/quantizer.hpp"
#include "ingot/model.hpp"

namespace ingot::api {

/// Throws unless `name` is a float format or a quantization scheme.
void check_precision(const std::string& name);

/// Quantizes a program if the options ask for that. Returns it with the options that remain to be applied.
/// The cache's key is then that of the quantized program, which reflects both the data and the settings.
std::pair<Program, Options> apply_quantization(const Program& program, const Options& options);

}  // namespace ingot::api
