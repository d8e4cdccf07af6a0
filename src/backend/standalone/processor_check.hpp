// Generates the C code that checks at run time whether the CPU has the features that a library needs.
#pragma once

#include <string>

#include "backend/cpu/target.hpp"

namespace ingot::standalone {

/// Returns the body of `NAME_missing_feature`. The function is in the header so that the caller's compiler
/// builds it for the caller's baseline CPU, and because a library must not call into any other, even for
/// `getauxval`.
std::string write_processor_check(const cpu::Target& target);

}  // namespace ingot::standalone
