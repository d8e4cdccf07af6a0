// Lowering (also called decomposition): replaces each composite operator by its definition in simpler
// operators, so that a back end sees only the composites that it has a kernel for. For example,
//
//   silu(x)   →   x / (exp(negate(x)) + 1)
//
// A definition may use other composites, which the rewriter then lowers too.
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

void lower_composites(graph::Function& function, FunctionRef<bool(const graph::Node&)> keeps) {
  const auto lower = [](Term y) { return y.made_by<ops::Composite>()->lower(y.operands()).front(); };
  const Condition is_not_kept{"the back end has no kernel for it",
                              [&](Term y) { return !keeps(*y.value()->producer()); }};
  rewrite(function, {{"lower", family<ops::Composite>("composite"), lower, exact, is_not_kept}});
}

}  // namespace ingot::passes
