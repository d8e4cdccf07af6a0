// The TFLite importer's entry point.
#pragma once

#include <map>
#include <string>

#include "ir/graph/ir.hpp"
#include "support/file.hpp"

namespace ingot {

/// Reads a TFLite model, whose weights stay views of `file`. `name` is for messages. `shapes` only
/// supplies the rank of an input that has none, and fixes no dim. `entry` names the signature to read.
graph::Program import_tflite(const SharedBytes& file, const std::string& name,
                             const std::map<std::string, Integers>& shapes = {},
                             const std::string& entry = {});

}  // namespace ingot
