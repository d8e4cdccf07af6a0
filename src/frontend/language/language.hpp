// Reads the text of a `.graph` file: the language of docs/reference/language.md, or the explicit form that
// the printer writes. The text is not trusted.
#pragma once

#include "ir/graph/parser.hpp"

namespace ingot::language {

/// Returns a program that passes `verify`, or throws an `Error` that starts with `file_name`, line and
/// column.
graph::Program read(std::string_view text, std::string_view file_name,
                    const graph::WeightLoader& load_weight = {});

}  // namespace ingot::language
