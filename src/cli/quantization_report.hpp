// Formats the errors that quantization caused: as JSON, as a summary, and as a table of layers.
#pragma once

#include "cli/json.hpp"
#include "ingot/scheme.hpp"

namespace ingot::cli {

Json to_json(const QuantizationReport& report);
std::string summary_of(const QuantizationReport& report);
std::string table_of_layers(const QuantizationReport& report);

}  // namespace ingot::cli
