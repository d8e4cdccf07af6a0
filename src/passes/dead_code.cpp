// Dead-code elimination is a rewrite with no rules: the rewriter erases what nothing uses.
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace ingot::passes {

void eliminate_dead_code(graph::Function& function) { rewrite(function, {}); }

}  // namespace ingot::passes
