#include "import/onnx/operators.hpp"
#include "ops/determinant.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"

namespace ingot::onnx {
namespace {

Term oriented(Term x, bool is_transposed) {
  return is_transposed && x.rank() > 1 ? ops::move_axis(x, x.rank() - 1, x.rank() - 2) : x;
}

Term scaled(Term x, double factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : ops::cast(ops::cast(x, DType::f64) * factor, x.dtype());
}

Term gemm(Node& node) {
  node.disregard({"broadcast"});
  // From opset 29 on, the first may also be a vector or a stack of matrices.
  if (node[1].rank() != 2 || (node.opset() < 29 && node[0].rank() != 2))
    fail("it takes matrices, not {} and {}", node[0].type(), node[1].type());
  const Term left = oriented(node[0], node.flag("transA"));
  const Term right = oriented(node[1], node.flag("transB"));
  const Term result = scaled(ops::matmul(left, right), node.real("alpha", 1));
  const double beta = node.real("beta", 1);
  const Term bias = node.optional(2);
  if (!bias || beta == 0) return result;
  const Term sum = result + scaled(bias, beta);
  return ops::broadcast(sum, result.shape());  // the bias may not make it larger
}

}  // namespace

Operators matrix_operators() {
  return {
      {"Det", 11, [](Node& node) { return node.builder().add(ops::Determinant(), {node[0]}); }},
      {"Gemm", 6, gemm},
      {"MatMul", 1, [](Node& node) { return ops::matmul(node[0], node[1]); }},
  };
}

}  // namespace ingot::onnx
