// Products of matrices, and the determinant.
#include "frontend/lowerings/math/einsum.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/irregular/determinant.hpp"

namespace ingot::onnx {
namespace {

Term oriented(Term x, bool is_transposed) { return is_transposed ? swap_last_axes(x) : x; }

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

/// The product of a mixture of experts. Each row is multiplied only by the matrices that it chooses.
Term grouped_matmul(Node& node) {
  const Term x = of_rank(node[0], 2);
  const Term choices = of_rank(node[2], 2);
  const Term weights = ops::gather(oriented(of_rank(node[1], 3), node.flag("transB")), choices, 0);
  const Term rows = ops::widened(ops::reshape(x, {x.dim(0), 1, 1, x.dim(1)}));
  const Term products = merge_from(ops::matmul(rows, ops::widened(weights)), 2);
  const Term bias = node.optional(3);
  return ops::cast(plus_optional(products, bias ? ops::gather(of_rank(bias, 2), choices, 0) : bias),
                   x.dtype());
}

}  // namespace

Operators matrix_operators() {
  return {
      {"Det", 11, [](Node& node) { return node.builder().add(ops::Determinant(), {node[0]}); }},
      {"Einsum", 12, [](Node& node) { return einsum(std::string(node.text("equation")), node.inputs()); }},
      {"Gemm", 6, gemm},
      {"GroupedMatMul", 29, grouped_matmul},
      {"MatMul", 1, [](Node& node) { return ops::matmul(node[0], node[1]); }},
  };
}

}  // namespace ingot::onnx
