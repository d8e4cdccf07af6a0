// Replaces each composite operator by its lowering, so that a back end sees only those that it has a kernel
// for.
#include "ir/ops/families.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

void lower_composites(graph::Function& function, FunctionRef<bool(const graph::Node&)> keeps) {
  rewrite(function, {[&](Term y) {
            const auto* composite = y.made_by<ops::Composite>();
            return composite != nullptr && !keeps(*y.value()->producer())
                       ? composite->lower(y.operands()).front()
                       : Term();
          }});
}

}  // namespace ingot::passes
