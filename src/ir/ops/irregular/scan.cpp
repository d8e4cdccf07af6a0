// The loop program of a prefix scan. Each running total takes its elements in order, so the totals of
// positive numbers never decrease, and no partial sum overflows or cancels that the definition does not have.
// Vector lanes hold independent totals. With the operand seen as [rows, steps, columns]:
//
//   one column     a few rows at a time:   for step, vector for row
//   few columns    in registers:           vector for column, for step
//   many columns   in memory order:        for four steps, vector for column, for step
#include "ir/kernel/math.hpp"
#include "ir/kernel/summation.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

/// Returns how much log(exp(a) + exp(b)) exceeds the greater of `a` and `b`.
Val log_excess(Val a, Val b) {
  // The difference of equal infinities would be NaN.
  const Val small = kernel::exp(kernel::select(a == b, 0, -abs(a - b)));
  // This is log1p: a first-order correction restores what `1 + small` loses to rounding.
  const Val sum = small + 1;
  return kernel::log(sum) + (small - (sum - 1)) / sum;
}

Val log_add(Val a, Val b) { return max(a, b) + log_excess(a, b); }

class Scanner {
 public:
  Scanner(Workspace& space, const Cumulate& op)
      : space_(space),
        code_(space.code()),
        how_(op.how),
        dtype_(arithmetic_dtype(space.result().dtype)),
        rows_(part(space.result().shape, 0, op.axis)),
        steps_(space.result().shape[op.axis]),
        columns_(part(space.result().shape, op.axis + 1, space.result().rank())),
        sums_blocks_(&how_ == &summing && is_float(dtype_) && kernel::reduction_blocks.apply_to(steps_)) {}

  void emit() {
    // An integer addition takes one cycle, so it leaves no latency for other rows to fill.
    if (product(columns_) == 1 && space_.width() >= row_lanes && is_float(dtype_)) return scan_across_rows();
    const Dim columns = product(columns_);
    const bool is_gpu = code_.processor() == kernel::Processor::gpu;
    // A few vectors of columns stay in registers. A symbolic number of them takes one sweep for each vector,
    // since it would need masks on all.
    const int vectors = columns.is_constant() && !is_gpu ? 8 : 1;
    const Dim spare_lanes = is_gpu ? 0 : Dim(std::max(vectors, 4)) * space_.width() - columns;
    code_.parallel(joined(rows_, {ceil_divide(columns, strip)}), [&](const Index& task) {
      const Index row = part(task, 0, rows_.size());
      const Dim first = task.back() * strip;
      const Dim count = columns % strip == 0 ? strip : min(columns - first, strip);
      const auto in_registers = [&] {
        space_.across(
            {count}, [&](const Index& at) { scan_axis(row, unflatten(first + at[0], columns_)); }, vectors);
      };
      code_.branch(code_.all_nonnegative({spare_lanes}), in_registers,
                   [&] { scan_in_memory_order(row, first, count); });
    });
  }

 private:
  /// More rows than this would evict each other from the cache if their length is a power of two.
  static constexpr int row_lanes = 4;
  /// The most columns of a task. Memory streams at full speed only in long runs.
  static constexpr std::int64_t strip = 16384;
  /// Unroll-and-jam: a state that waits in memory is loaded and stored once for this many steps.
  static constexpr std::int64_t jammed_steps = 4;

  /// A running total. If the scan is compensated, `residue` is what has not been carried into `total` yet.
  struct State {
    Val total;
    Val residue;
  };

  void scan_across_rows() {
    const Dim rows = product(rows_);
    const Index column(columns_.size(), 0);
    code_.parallel({ceil_divide(rows, row_lanes)}, [&](const Index& task) {
      const Dim first = task[0] * row_lanes;
      const auto scan_row = [&](const Dim& step) { scan_axis(unflatten(first + step, rows_), column); };
      code_.branch(
          code_.all_nonnegative({rows - first - row_lanes}), [&] { code_.lanes(row_lanes, scan_row); },
          [&] { code_.loop(rows % row_lanes, scan_row); });
    });
  }

  void scan_axis(const Index& row, const Index& column) {
    const kernel::Variable total = code_.variable(code_.across_lanes(how_.identity(code_, dtype_)));
    const kernel::Variable residue = code_.variable(0, total.get().type());
    const auto update = [&](const State& state) {
      total.set(state.total);
      residue.set(state.residue);
    };
    for_blocks([&] { update(carried(total.get(), residue.get())); },
               [&](const Dim& first, const Dim& steps) {
                 code_.loop(steps, [&](const Dim& step) {
                   update(advance({total.get(), residue.get()}, row, first + step, column));
                 });
               });
  }

  /// Scans `count` columns from `first` on, whose states wait in scratch memory.
  void scan_in_memory_order(const Index& row, const Dim& first, const Dim& count) {
    // A vector of totals is followed by its residues. One stream of states is faster than two.
    const int width = space_.width();
    const Val states = space_.scratch(dtype_, 2 * round_up(min(product(columns_), strip), width));
    const auto for_columns = [&](FunctionRef<void(const Dim& column, const Dim& slot)> body) {
      const auto visit = [&](const Dim& vector, const Dim& active) {
        code_.lanes(width, active,
                    [&](const Dim& lane) { body(first + vector * width + lane, 2 * vector * width + lane); });
      };
      code_.loop(count / width, [&](const Dim& vector) { visit(vector, width); });
      code_.when(code_.all_nonnegative({count % width - 1}), [&] { visit(count / width, count % width); });
    };
    for_columns([&](const Dim&, const Dim& slot) {
      code_.store(states, slot, how_.identity(code_, dtype_));
      code_.store(states, slot + width, 0);
    });
    const auto update_all = [&](FunctionRef<State(const State&, const Dim& column)> next) {
      for_columns([&](const Dim& column, const Dim& slot) {
        const State before{code_.load(states, slot), code_.load(states, slot + width)};
        const State after = next(before, column);
        // Most steps change only one of the two.
        if (after.total.id() != before.total.id()) code_.store(states, slot, after.total);
        if (after.residue.id() != before.residue.id()) code_.store(states, slot + width, after.residue);
      });
    };
    const auto take_steps = [&](const Dim& first_step, std::int64_t steps) {
      update_all([&](State state, const Dim& column) {
        for (std::int64_t step = 0; step < steps; ++step)
          state = advance(state, row, first_step + step, unflatten(column, columns_));
        return state;
      });
    };
    for_blocks(
        [&] {
          update_all([](const State& state, const Dim&) { return carried(state.total, state.residue); });
        },
        [&](const Dim& first_step, const Dim& steps) {
          const Dim groups = steps / jammed_steps;
          code_.loop(groups,
                     [&](const Dim& group) { take_steps(first_step + group * jammed_steps, jammed_steps); });
          code_.loop(steps % jammed_steps,
                     [&](const Dim& step) { take_steps(first_step + groups * jammed_steps + step, 1); });
        });
  }

  /// Divides the axis into blocks of steps. A long sum of floats is blocked as in summation.hpp, and calls
  /// `carry` after each block. Any other scan is one block.
  void for_blocks(kernel::Builder::Body carry, FunctionRef<void(const Dim& first, const Dim& steps)> body) {
    if (!sums_blocks_) return body(0, steps_);
    constexpr std::int64_t block = kernel::reduction_blocks.block;
    code_.loop(ceil_divide(steps_, block), [&](const Dim& number) {
      const Dim first = number * block;
      body(first, steps_ % block == 0 ? block : min(steps_ - first, block));
      carry();
    });
  }

  /// Combines the state with an element, stores the running total, and returns the next state.
  State advance(State state, const Index& row, const Dim& step, const Index& column) {
    const Index index = joined(joined(row, {step}), column);
    const Val element = space_.at(0, index);
    if (sums_blocks_) {
      state.residue = state.residue + element;
    } else if (&how_ == &log_adding) {
      // The total grows by ever smaller amounts, which Kahan summation keeps from being rounded away.
      const Val lost = kernel::select(state.total < element, 0, state.residue);
      state = carried(max(state.total, element), log_excess(state.total, element) + lost);
    } else {
      state.total = how_.combine(state.total, element);
    }
    space_.store(index, sums_blocks_ ? state.total + state.residue : state.total);
    return state;
  }

  static State carried(Val total, Val addend) {
    const auto [sum, error] = kernel::two_sum(total, addend);
    return {sum, error};
  }

  Workspace& space_;
  kernel::Builder& code_;
  const Combiner& how_;
  DType dtype_;
  Shape rows_;
  Dim steps_;
  Shape columns_;
  bool sums_blocks_;
};

}  // namespace

const Combiner log_adding{"reduce_log_sum_exp",
                          [](kernel::Builder& code, DType dtype) { return maximizing.identity(code, dtype); },
                          log_add};

void Cumulate::program(Workspace& space) const { Scanner(space, *this).emit(); }

}  // namespace ingot::ops
