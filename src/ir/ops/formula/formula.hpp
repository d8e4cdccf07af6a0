// Index notation, as in Tensor Comprehensions: `c[i, j] += a[i, k] * b[k, j]`. The right side is built once,
// on scalars, and is then lifted to ordinary operators on whole tensors, here a `matmul`. So fusion,
// scheduling and differentiation need no knowledge of formulas.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// An index that runs over [first, end). As an axis of the result, it has `end - first` elements.
struct IndexRange {
  std::string index;
  Dim first;
  Dim end;
};

/// Everything in a formula except its right side.
struct Formula {
  /// The indices on the left, one for each axis of the result.
  std::vector<std::string> result;
  /// The reduction over all other indices (ir/ops/reductions.hpp). Null stands for plain assignment, `=`.
  const Combiner* combiner = nullptr;
  /// The explicit ranges. Any other index runs from 0, as far as its subscripts stay inside their tensors
  /// (ir/ops/formula/index_ranges.hpp).
  std::vector<IndexRange> ranges{};
};

/// A symbolic point of the iteration space, through which the right side reads indices and tensor elements.
class Point {
 public:
  Point() = default;
  Point(const Point&) = delete;
  Point& operator=(const Point&) = delete;
  virtual ~Point() = default;

  /// Returns an index as an i64 scalar, for use as a subscript or a value. The first use of a name declares
  /// it.
  virtual Term index(const std::string& name) = 0;
  /// Returns the scalar `tensor[subscripts...]`. `name` names the tensor in error messages. Subscripts are
  /// integer scalars. A subscript that is not affine in the indices becomes a `gather`, and is not used to
  /// infer ranges.
  virtual Term element(const std::string& name, Term tensor, const Terms& subscripts) = 0;
};

/// Builds a formula and returns its result. `right_side` builds a scalar with `builder`. Code that depends on
/// no index may use any operator, and is computed once. Code that depends on an index may use elementwise
/// operators, composites of them, `if` (both branches are computed) and calls of known, non-recursive
/// closures.
Term formula(graph::Builder& builder, const Formula& left_side, FunctionRef<Term(Point&)> right_side);

}  // namespace ingot::ops
