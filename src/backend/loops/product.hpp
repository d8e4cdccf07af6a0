// The view of a matmul or a convolution as a batched matrix product (implicit GEMM), for all back ends.
#pragma once

#include "backend/loops/choice.hpp"
#include "backend/loops/cost_terms.hpp"

namespace ingot::loops {

/// A contraction as a batch of matrix products. The result's axes are [batch..., rows..., columns], and the
/// second operand does not vary along the rows.
struct Product {
  explicit Product(const graph::Node& contraction);

  Shape batch;
  Shape rows;
  std::int64_t groups;
  Dim columns;  ///< per group
  Shape depth;  ///< the reduced axes, which are K in GEMM's terms
  DType dtype;
};

Features features_of(const graph::Node& contraction);

}  // namespace ingot::loops
