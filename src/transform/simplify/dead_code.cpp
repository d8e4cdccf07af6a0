// Dead-code elimination is a rewrite with no rules: the rewriter erases what nothing uses.
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

void eliminate_dead_code(graph::Function& function) { rewrite(function, {}); }

}  // namespace ingot::passes
