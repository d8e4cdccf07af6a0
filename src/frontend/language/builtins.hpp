// The names that need no definition: dtypes, the operators of ir/ops/registry.hpp, and a few conveniences.
#pragma once

#include <string>

namespace ingot::language {

class Elaborator;
struct Value;

bool is_builtin(const std::string& name);
Value builtin(Elaborator& elaborator, const std::string& name);

}  // namespace ingot::language
