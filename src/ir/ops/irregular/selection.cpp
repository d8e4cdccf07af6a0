// The first k of a row of n are selected in O(n), by a bound that few other elements reach. Element i joins
// group i % g, where g is about 2k. At least k elements are as good as the k-th best of the groups' winners,
// so only those that reach this bound are sorted. They are about 1.4k of a shuffled row, and k of a sorted
// one. For example, for the greatest 2 in 4 groups:
//
//   row       3 9 1 4 | 7 2 0 6 | 5 8 2 1
//   winners   7 9 2 6                       the bound is 7, which leaves 9, 8 and 7 to sort
//
// If k is tiny, and the rows are short or lie side by side in memory, each lane takes a row instead, and
// keeps its best k in registers by insertion sort.
#include "ir/ops/irregular/selection.hpp"

#include "ir/ops/irregular/compaction.hpp"
#include "ir/ops/irregular/sorter.hpp"

namespace ingot::ops {
namespace {

/// Emits the task of an argsort for one row: collects the candidates, sorts them, and stores the first.
class RowSelection {
 public:
  RowSelection(Workspace& space, const Argsort& order, Index row)
      : space_(space),
        code_(space.code()),
        order_(order),
        row_(std::move(row)),
        length_(space.operand(0).shape[order.axis]),
        keys_(key_dtype(space.operand(0).dtype)),
        sorter_(space, keys_, length_),
        candidates_(code_.variable(code_.value(0))) {}

  void emit() {
    if (code_.has_thread_blocks()) {
      collect_all();
    } else if (order_.masked) {
      collect_unmasked();
    } else {
      // A long row has a few vectors of groups, so that consecutive comparisons are independent.
      const std::int64_t width = space_.width();
      const Dim groups = round_up(max(2 * order_.count, clamp(length_ / 128, 1, 4 * width)), width);
      code_.branch(
          code_.all_nonnegative({length_ - 2 * groups}), [&] { collect_best(groups); },
          [&] { collect_all(); });
    }
    const Dim candidates = candidate_count();
    sorter_.sort(candidates, order_.count);
    const Dim ranked = order_.masked ? min(candidates, order_.count) : order_.count;
    space_.across({ranked},
                  [&](const Index& rank) { space_.store(index(rank[0]), sorter_.position(rank[0])); });
    space_.across({order_.count - ranked},
                  [&](const Index& rest) { space_.store(index(ranked + rest[0]), -1); });
  }

 private:
  Index index(const Dim& position) const {
    Index whole = row_;
    whole[order_.axis] = position;
    return whole;
  }
  Val key_at(const Dim& position) { return sort_key(space_.at(0, index(position)), order_.descending); }
  Val takes_part(const Dim& position) {
    return order_.masked ? space_.at(1, index(position)) : code_.integer(DType::boolean, 1);
  }
  Dim candidate_count() { return code_.symbol_for(candidates_.get(), 0, length_); }

  void collect_all() {
    space_.across({length_}, [&](const Index& at) {
      const Val is_included = takes_part(at[0]);
      sorter_.set_key(at[0], kernel::select(is_included, key_at(at[0]), last_key(code_, keys_)));
      sorter_.set_position(at[0], kernel::select(is_included, code_.value(at[0]), -1));
    });
    candidates_.set(code_.value(length_));
  }

  void collect_unmasked() {
    collect_positions(length_, [&](const Dim& position) { return takes_part(position); });
    collect_keys([&](const Dim& position) { return key_at(position); });
  }

  void collect_best(const Dim& groups) {
    const Val keys = space_.scratch(keys_, length_);
    space_.across({groups}, [&](const Index& group) { sorter_.set_key(group[0], last_key(code_, keys_)); });
    code_.loop(ceil_divide(length_, groups), [&](const Dim& round) {
      const Dim first = round * groups;
      space_.across({min(groups, length_ - first)}, [&](const Index& group) {
        const Val key = key_at(first + group[0]);
        code_.store(keys, first + group[0], key);
        sorter_.set_key(group[0], min(sorter_.key(group[0]), key));
      });
    });
    sorter_.sort(groups, order_.count);
    const Val bound = sorter_.key(max(order_.count - 1, 0));

    // Any number of elements may equal the bound, so those are taken only while candidates are missing.
    const auto kept_key = [&](const Dim& position) { return code_.load(keys, position); };
    collect_positions(length_, [&](const Dim& position) { return kept_key(position) < bound; });
    collect_positions(order_.count, [&](const Dim& position) { return kept_key(position) == bound; });
    collect_keys(kept_key);
  }

  /// Adds the positions that pass a test to the candidates, until there are `wanted`.
  void collect_positions(const Dim& wanted, PositionTest test) {
    compact(space_, length_, wanted, candidates_, test,
            [&](const Dim& slot, const Dim& position) { sorter_.set_position(slot, code_.value(position)); });
  }

  void collect_keys(FunctionRef<Val(const Dim& position)> key) {
    code_.loop(candidate_count(), [&](const Dim& slot) {
      sorter_.set_key(slot, key(code_.symbol_for(sorter_.position(slot), 0, length_ - 1)));
    });
  }

  Workspace& space_;
  kernel::Builder& code_;
  const Argsort& order_;
  Index row_;
  Dim length_;
  DType keys_;
  Sorter sorter_;
  /// The number of entries in the sorter.
  kernel::Variable candidates_;
};

/// Emits an argsort in which each lane selects from its own row.
class LaneSelection {
 public:
  LaneSelection(Workspace& space, const Argsort& order)
      : space_(space),
        code_(space.code()),
        order_(order),
        length_(space.operand(0).shape[order.axis]),
        before_(part(space.result().shape, 0, order.axis)),
        after_(part(space.result().shape, order.axis + 1, space.result().rank())),
        is_last_axis_(product(after_) == 1),
        lane_axes_(is_last_axis_ ? before_ : after_) {}

  bool pays() const {
    constexpr std::int64_t most_in_registers = 8;
    constexpr std::int64_t longest_strided_row = 256;
    return !order_.masked && order_.count.is_constant() && order_.count.value() <= most_in_registers &&
           space_.width() > 1 && estimate(product(lane_axes_)) >= std::min(space_.width(), 8) &&
           (!is_last_axis_ || surely_at_most(length_, longest_strided_row));
  }

  void emit() {
    const Dim rows = product(lane_axes_);
    const int width = space_.width();
    code_.parallel(
        joined(is_last_axis_ ? Shape() : before_, {ceil_divide(rows, width)}), [&](const Index& task) {
          const Dim first = task.back() * width;
          space_.across({rows % width == 0 ? width : min(rows - first, width)}, [&](const Index& lane) {
            const Index row = unflatten(first + lane[0], lane_axes_);
            select_from(is_last_axis_ ? row : part(task, 0, before_.size()),
                        is_last_axis_ ? Index(after_.size(), 0) : row);
          });
        });
  }

 private:
  void select_from(const Index& before, const Index& after) {
    const auto index = [&](const Dim& position) { return joined(joined(before, {position}), after); };
    const Integers ranks = count_from(0, order_.count.value());
    const auto registers = [&](DType dtype) {
      return mapped(
          ranks, [&](std::int64_t) { return code_.variable(code_.across_lanes(code_.integer(dtype, 0))); });
    };
    const std::vector<kernel::Variable> keys = registers(key_dtype(space_.operand(0).dtype));
    const std::vector<kernel::Variable> positions = registers(position_dtype(length_));
    code_.loop(length_, [&](const Dim& position) {
      const Val key = sort_key(space_.at(0, index(position)), order_.descending);
      // The ranks from `position` on are still empty.
      const std::vector<Val> precedes = mapped(ranks, [&](std::int64_t rank) {
        return (key < keys[rank].get()) | code_.all_nonnegative({rank - position});
      });
      code_.when(precedes.back(), [&] {
        insert(keys, key, precedes);
        insert(positions, convert(code_.value(position), position_dtype(length_)), precedes);
      });
    });
    for (const std::int64_t rank : ranks)
      space_.store(index(rank), convert(positions[rank].get(), DType::i64));
  }

  /// Puts `item` at the first rank that it precedes, and moves the later ones down.
  static void insert(const std::vector<kernel::Variable>& list, Val item, const std::vector<Val>& precedes) {
    for (std::size_t rank = list.size(); rank-- > 0;) {
      const Val arrival = rank == 0 ? item : kernel::select(precedes[rank - 1], list[rank - 1].get(), item);
      list[rank].set(kernel::select(precedes[rank], arrival, list[rank].get()));
    }
  }

  Workspace& space_;
  kernel::Builder& code_;
  const Argsort& order_;
  Dim length_;
  Shape before_;
  Shape after_;
  bool is_last_axis_;
  /// The axes that the lanes run along: those after the sorted axis, unless it is the last.
  Shape lane_axes_;
};

}  // namespace

Types Argsort::infer(Inference& operands) const {
  operands.expect_operands(masked ? 2 : 1);
  operands.expect_axis(axis, operands[0].rank());
  Shape shape = operands[0].shape;
  if (masked) {
    operands.expect(is_float(operands[0].dtype) && operands[1].dtype == DType::boolean,
                    "a masked sort takes floats and booleans");
    operands.require_same_shape(shape, operands[1].shape, "the mask has another shape");
  }
  operands.require_at_most(count, shape[axis], "more elements are wanted than the axis has");
  shape[axis] = count;
  return {{DType::i64, shape}};
}

void Argsort::program(Workspace& space) const {
  if (space.operand(0).shape[axis] == 0) return;
  if (LaneSelection lanes(space, *this); lanes.pays()) return lanes.emit();
  Shape rows = space.result().shape;
  rows[axis] = min(count, 1);
  space.code().parallel(rows, [&](const Index& row) { RowSelection(space, *this, row).emit(); });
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
    compact(
        space, space.operand(0).shape[0], count, found,
        [&](const Dim& position) { return space.at(0, {position}); },
        [&](const Dim& slot, const Dim& position) { space.store({slot}, code.value(position)); });
    code.check(found.get() == code.value(count), "too few elements are true");
  });
}

Term argsort(Term x, std::int64_t axis, Dim count, bool descending) {
  return x.builder().add(Argsort(axis, std::move(count), descending), {x});
}

Term masked_argsort(Term x, Term mask, std::int64_t axis, Dim count, bool descending) {
  Argsort order(axis, std::move(count), descending);
  order.masked = true;
  return x.builder().add(order, {x, mask});
}

Term find_true(Term truths, Dim count) { return truths.builder().add(FindTrue(std::move(count)), {truths}); }

}  // namespace ingot::ops
