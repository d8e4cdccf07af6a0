// How far a compiled result may be from the interpreter's.
//
// In f32 or f64, each element may be off by a fixed share of the largest, since sums are taken in another
// order. No such share suits bf16 or f16: a worst-case bound on their rounding is as large as the result of
// attention itself. So the tolerance is measured, by Monte Carlo arithmetic (Parker, 1997). The program is
// interpreted again with a random rounding error in every operand that compiled code may round, and the
// compiled result may be only a few times as far from the interpreter's as those samples are. That is checked
// for the largest error, which shows a few wrong elements, and for the root mean square, which shows a small
// bias in many.
#pragma once

#include <gtest/gtest.h>

#include <set>

#include "ir/graph/ir.hpp"
#include "support/tensor.hpp"

namespace ingot::testing {

/// One result of the interpreter, and the distance from it that rounding explains.
class Reference {
 public:
  /// `coarsest` is the least precise dtype that went into the result. If that is a narrow float, `samples`
  /// are the same result under random rounding errors.
  Reference(Tensor value, DType coarsest, const std::vector<Tensor>& samples);

  const Tensor& value() const { return value_; }
  /// The elements at the positions `excused` may be anything.
  ::testing::AssertionResult accepts(const Tensor& got, const std::set<std::size_t>& excused = {}) const;

 private:
  Tensor value_;
  /// The error that another order of summation explains.
  double reordering_ = 0;
  /// The largest error of the samples, and the root mean square of their errors.
  double largest_noise_ = 0;
  double typical_noise_ = 0;
};

/// Interprets a function. Compiled code may round the f32 operands of its products to `product_dtype`.
std::vector<Reference> interpret(const graph::Function& function, const std::vector<Tensor>& inputs,
                                 DType product_dtype);

/// Whether two numbers are equal, or both NaN.
bool are_same(double x, double y);

}  // namespace ingot::testing
