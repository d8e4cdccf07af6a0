// Strength reduction of outer products. A matrix product of depth 1 sums nothing, so it is a multiplication
// that broadcasts:
//
//   matmul(a: [m, 1], b: [1, n])   →   a * b
//
// A lower precision rounds the operands of matrix products, and this pass exempts those of outer products.
// Rotary embeddings get their angles from one, and bf16 has no position between 256 and 258.
#include "ir/ops/contraction/matmul.hpp"
#include "transform/passes.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace wildcards;

const Condition has_depth_one{"a has one column, and the result's float dtype", [](const Match& found) {
                                return found[a].dim(-1) == 1 && is_float(found[a].dtype()) &&
                                       found[a].dtype() == found.root().dtype();
                              }};

}  // namespace

const Rules outer_product_rules{{"outer-product", operation<ops::MatMul>({a, b}), a * b,
                                 rounds("only a zero can change, from +0 to -0"), has_depth_one}};

void multiply_outer_products(graph::Function& function) { rewrite(function, outer_product_rules); }

}  // namespace ingot::passes
