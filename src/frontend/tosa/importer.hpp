// The importer of TOSA, the MLIR dialect.
#pragma once

#include <map>

#include "ir/graph/ir.hpp"

namespace ingot {

/// Reads TOSA from MLIR's text or bytecode. `name` is for messages. `shapes` fixes no dim, but gives a rank
/// to an input that has none. `entry` names the function to read.
graph::Program import_tosa(std::string_view file, const std::string& name,
                           const std::map<std::string, Integers>& shapes = {}, const std::string& entry = {});

}  // namespace ingot
