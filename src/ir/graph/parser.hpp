// The parser of Graph IR text, which docs/reference/graph-text.md describes. The text is not trusted.
#pragma once

#include <functional>

#include "ir/graph/ir.hpp"
#include "ir/graph/lexer.hpp"

namespace ingot::graph {

/// Finds a tensor in the weights file that the text names.
using WeightLoader = std::function<Tensor(const std::string& file, const std::string& name)>;

/// Parses the lines that open every `.graph` file, and returns the weights file if they name one.
std::optional<std::string> parse_header(Lexer& lexer);

/// Builds exactly the nodes of the text, using `operators` (see `ops::all_operators`). The result passes
/// `verify`. The message of an `Error` starts with `file_name`, the line and the column.
Program parse(std::string_view text, std::string_view file_name, const std::vector<Op>& operators,
              const WeightLoader& load_weight = {});

}  // namespace ingot::graph
