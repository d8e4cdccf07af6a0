#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// The module refers to `source`.
std::unique_ptr<Module> parse(const Source& source, Budget& budget);

}  // namespace ingot::language
