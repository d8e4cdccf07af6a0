// A matrix product of depth 1 sums nothing, so it is a multiplication, and no lower precision applies to it.
// Rotary embeddings get their angles from one, and bf16 has no position between 256 and 258.
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {

void multiply_outer_products(graph::Function& function) {
  rewrite(function, {[](Term y) {
            const bool is_outer = y.made_by<ops::MatMul>() != nullptr && is_float(y.dtype()) &&
                                  y.operand(0).dtype() == y.dtype() && y.operand(0).dim(-1) == 1;
            return is_outer ? y.operand(0) * y.operand(1) : Term();
          }});
}

}  // namespace ingot::passes
