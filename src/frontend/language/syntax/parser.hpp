// Parses the language's text (docs/reference/language.md) into a syntax tree.
#pragma once

#include "frontend/language/syntax/syntax.hpp"

namespace ingot::language {

/// Returns the syntax tree, which points to `source` and must not outlive it.
std::unique_ptr<Module> parse(const SourceFile& source, Budget& budget);

}  // namespace ingot::language
