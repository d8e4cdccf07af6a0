#pragma once

#include <string>

#include "backend/cpu/target.hpp"

namespace ingot::standalone {

/// The statements of `NAME_missing_feature`, in C. They are in the header, because the caller's compiler
/// builds them for the caller's baseline, and because a library calls no other, not even for `getauxval`.
std::string write_processor_check(const cpu::Target& target);

}  // namespace ingot::standalone
