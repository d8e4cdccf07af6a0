// Operators that select elements by value: argsort (and top-k) and nonzero. They return positions, for use by
// a gather.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// Returns the i64 positions of the first `count` elements along `axis` in sorted order. The sort is stable,
/// and NaN is greater than any number.
struct Argsort final : Define<Argsort, Irregular> {
  static constexpr auto mnemonic = "argsort";
  std::int64_t axis;
  Dim count;
  bool descending;
  /// Whether a second operand, of booleans, says which elements take part. The elements must then be floats,
  /// and a row that has fewer than `count` of them ends with -1.
  bool masked = false;

  explicit Argsort(std::int64_t axis = 0, Dim count = 0, bool descending = false)
      : axis(axis), count(std::move(count)), descending(descending) {}
  std::vector<Attribute> attributes() override {
    return {{"axis", &axis}, {"count", &count}, {"descending", &descending}, {"masked", &masked, !masked}};
  }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  Dim max_threads_per_task(const Types& operands) const override { return operands[0].shape[axis] / 2; }
};

/// Returns the i64 positions of the first `count` true elements of a vector. Fewer true elements are a
/// run-time error.
struct FindTrue final : Define<FindTrue, Irregular> {
  static constexpr auto mnemonic = "find_true";
  Dim count;

  explicit FindTrue(Dim count = 0) : count(std::move(count)) {}
  std::vector<Attribute> attributes() override { return {{"count", &count}}; }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
};

Term argsort(Term x, std::int64_t axis, Dim count, bool descending = false);
Term masked_argsort(Term x, Term mask, std::int64_t axis, Dim count, bool descending = false);
Term find_true(Term truths, Dim count);

}  // namespace ingot::ops
