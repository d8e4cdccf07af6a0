#include "import/onnx/operators.hpp"
#include "ops/elementwise.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"

namespace ingot::onnx {
namespace {

Term matrix(Term x, bool is_transposed) {
  if (x.rank() != 2) fail("it takes matrices, not {}", x.type());
  return is_transposed ? ops::transpose(x, {1, 0}) : x;
}

Term scaled(Term x, double factor) {
  if (factor == 1) return x;
  return is_float(x.dtype()) ? x * factor : ops::cast(ops::cast(x, DType::f64) * factor, x.dtype());
}

Term gemm(Node& node) {
  node.disregard({"broadcast"});
  const Term left = matrix(node[0], node.flag("transA"));
  const Term right = matrix(node[1], node.flag("transB"));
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
      {"Gemm", 6, gemm},
      {"MatMul", 1, [](Node& node) { return ops::matmul(node[0], node[1]); }},
  };
}

}  // namespace ingot::onnx
