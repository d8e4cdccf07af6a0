#pragma once

#include <map>
#include <string>

#include "graph/ir.hpp"
#include "support/file.hpp"

namespace ingot {

/// Reads a TFLite model, whose weights stay views of `file`. `name` is for messages. `shapes` fixes no dim.
/// It gives a rank to an input that has none, and makes an input and an output of a variable.
graph::Program import_tflite(const SharedBytes& file, const std::string& name,
                             const std::map<std::string, Integers>& shapes = {});

}  // namespace ingot
