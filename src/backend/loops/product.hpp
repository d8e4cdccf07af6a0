#pragma once

#include "ir/ops/families.hpp"

namespace ingot::loops {

/// A contraction as a batch of matrix products. The result's axes are [batch..., rows..., columns], and the
/// second operand does not vary along the rows.
struct Product {
  explicit Product(const graph::Node& contraction);

  Shape batch;
  Shape rows;
  std::int64_t groups;
  Dim columns;  ///< of one group
  Shape depth;
  DType dtype;
};

}  // namespace ingot::loops
