#include "ir/ops/irregular/selection.hpp"

namespace ingot::ops {
namespace {

Val sorts_before(Val a, Val b) { return is_float(a.dtype()) ? (a < b) | (is_nan(b) & ~is_nan(a)) : a < b; }

/// A bottom-up merge sort of one row. Each pass merges pairs of runs from one half of the scratch memory into
/// the other. A run keeps only as many elements as are wanted in the end, so the best k of n take O(n log k)
/// steps.
class MergeSort {
 public:
  MergeSort(Workspace& space, const Argsort& order)
      : space_(space),
        code_(space.code()),
        order_(order),
        length_(space.operand(0).shape[order.axis]),
        keys_(space.scratch(arithmetic_dtype(space.operand(0).dtype), 2 * length_)),
        positions_(space.scratch(DType::i64, 2 * length_)),
        half_(code_.variable(code_.value(0))) {}

  void put(const Dim& position, Val key) {
    code_.store(keys_, position, key);
    code_.store(positions_, position, code_.value(position));
  }

  void sort() {
    const kernel::Variable run_length = code_.variable(code_.value(1));
    const Val length = code_.value(length_);
    code_.repeat([&] { return run_length.get() < length; },
                 [&] {
                   const Val span = run_length.get();
                   const Val from = half_.get();
                   space_.for_each(as_dim((length - 1) / (span * 2) + 1),
                                   [&](const Dim& pair) { merge(from, code_.value(pair) * span * 2, span); });
                   half_.set(length - from);
                   run_length.set(span * 2);
                 });
  }

  Val position(const Dim& rank) { return code_.load(positions_, as_dim(half_.get()) + rank); }

 private:
  Dim as_dim(Val value) { return code_.symbol_for(value, 0, 2 * length_); }

  void merge(Val from, Val begin, Val span) {
    const Val length = code_.value(length_);
    const Val wanted = code_.value(order_.count);
    const Val kept = min(span, wanted);
    const Val lefts = min(length - begin, kept);
    const Val rights = min(max(length - begin - span, 0), kept);
    const Dim to = as_dim(length - from + begin);
    const kernel::Variable lefts_taken = code_.variable(code_.value(0));
    code_.loop(as_dim(min(lefts + rights, wanted)), [&](const Dim& step) {
      const Val left = lefts_taken.get();
      const Val right = code_.value(step) - left;
      // An exhausted run reads the pair's first element instead, which is in bounds and is never selected.
      const Val left_offset = from + begin + kernel::select(left < lefts, left, 0);
      const Val right_offset = from + begin + kernel::select(right < rights, span + right, 0);
      const Val a = code_.load(keys_, as_dim(left_offset));
      const Val b = code_.load(keys_, as_dim(right_offset));
      const Val overtakes = order_.descending ? sorts_before(a, b) : sorts_before(b, a);
      const Val takes_left = (left < lefts) & ((right == rights) | ~overtakes);
      code_.store(keys_, to + step, kernel::select(takes_left, a, b));
      code_.store(positions_, to + step,
                  code_.load(positions_, as_dim(kernel::select(takes_left, left_offset, right_offset))));
      lefts_taken.set(left + convert(takes_left, DType::i64));
    });
  }

  Workspace& space_;
  kernel::Builder& code_;
  const Argsort& order_;
  Dim length_;
  Val keys_;
  Val positions_;
  /// The offset of the half of the scratch memory that holds the current runs.
  kernel::Variable half_;
};

}  // namespace

Types Argsort::infer(Inference& operands) const {
  operands.expect_operands(1);
  operands.expect_axis(axis, operands[0].rank());
  Shape shape = operands[0].shape;
  operands.require_at_most(count, shape[axis], "more elements are wanted than the axis has");
  shape[axis] = count;
  return {{DType::i64, shape}};
}

void Argsort::program(Workspace& space) const {
  kernel::Builder& code = space.code();
  Shape rows = space.result().shape;
  rows[axis] = 1;
  code.parallel(rows, [&](Index index) {
    MergeSort row(space, *this);
    space.for_each(space.operand(0).shape[axis], [&](const Dim& position) {
      index[axis] = position;
      row.put(position, space.at(0, index));
    });
    row.sort();
    space.for_each(count, [&](const Dim& rank) {
      index[axis] = rank;
      space.store(index, row.position(rank));
    });
  });
}

Types FindTrue::infer(Inference& operands) const {
  operands.expect_operands(1);
  operands.expect(operands[0].dtype == DType::boolean && operands[0].rank() == 1, "takes a boolean vector");
  return {{DType::i64, {count}}};
}

void FindTrue::program(Workspace& space) const {
  kernel::Builder& code = space.code();
  code.parallel({}, [&](const Index&) {
    const kernel::Variable found = code.variable(code.value(0));
    code.loop(space.operand(0).shape[0], [&](const Dim& position) {
      const Val next = found.get();
      code.when(space.at(0, {position}) & (next < code.value(count)), [&] {
        space.store({code.symbol_for(next, 0, count - 1)}, code.value(position));
        found.set(next + 1);
      });
    });
    code.check(found.get() == code.value(count), "too few elements are true");
  });
}

Term argsort(Term x, std::int64_t axis, Dim count, bool descending) {
  return x.builder().add(Argsort(axis, std::move(count), descending), {x});
}

Term find_true(Term truths, Dim count) { return truths.builder().add(FindTrue(std::move(count)), {truths}); }

}  // namespace ingot::ops
