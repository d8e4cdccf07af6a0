// What the public builder shares with the importer's.
#pragma once

#include "api/internals.hpp"

namespace ingot::api {

/// Verifies a complete function, and moves it into a program.
Program finish(graph::Function& function);

}  // namespace ingot::api
