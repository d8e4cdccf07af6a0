// Replaces each composite operator by its lowering, so that back ends see only the other families.
#include "ops/families.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace ingot::passes {

void lower_composites(graph::Function& function) {
  rewrite(function, {[](Term y) {
            const auto* composite = y.made_by<ops::Composite>();
            return composite != nullptr ? composite->lower(y.operands()).front() : Term();
          }});
}

}  // namespace ingot::passes
