// Index notation, as in Tensor Comprehensions: `c[i, j] += a[i, k] * b[k, j]`. The right side is built once,
// on scalars, and then becomes ordinary operators on whole tensors. So it fuses, is scheduled and has a
// gradient as they do.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// An index that runs over [first, end). As an axis of the result, it has `end - first` elements.
struct IndexRange {
  std::string index;
  Dim first;
  Dim end;
};

/// All of a formula but its right side.
struct Formula {
  /// The indices on the left, one for each axis of the result.
  std::vector<std::string> result;
  /// What combines the values along every other index (ir/ops/reductions.hpp). Null stands for `=`.
  const Combiner* combiner = nullptr;
  /// Any other index runs from 0, as far as its subscripts stay inside their tensors
  /// (ir/ops/formula/index_ranges.hpp).
  std::vector<IndexRange> ranges{};
};

/// One value of each index, for which the right side is built.
class Point {
 public:
  Point() = default;
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;
  virtual ~Point() = default;

  /// An i64 scalar, for a subscript or as a value. The first use of a name declares it.
  virtual Term index(const std::string& name) = 0;
  /// The scalar `tensor[subscripts...]`, where `name` is the tensor's in messages. Subscripts are integer
  /// scalars. One that is not affine in the indices is a position for `gather`, and tells nothing of ranges.
  virtual Term element(const std::string& name, Term tensor, const Terms& subscripts) = 0;
};

/// `right_side` builds a scalar with `builder`. What does not depend on an index may be anything, and is
/// computed once. What does may use elementwise operators, composites of them, `if` (of which both sides are
/// computed) and calls of known closures that are not recursive.
Term formula(graph::Builder& builder, const Formula& left_side, FunctionRef<Term(Point&)> right_side);

}  // namespace ingot::ops
