// The language's built-in names: dtypes, the operators of ir/ops/registry.hpp, and some convenience
// functions.
#pragma once

#include <string>

namespace ingot::language {

class Elaborator;
struct Value;

bool is_builtin(const std::string& name);
Value builtin(Elaborator& elaborator, const std::string& name);

}  // namespace ingot::language
