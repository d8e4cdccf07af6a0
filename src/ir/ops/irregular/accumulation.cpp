#include "ir/ops/irregular/accumulation.hpp"

#include "ir/kernel/summation.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

/// Replaces the first word of the combiner's name: "reduce_sum" becomes "scatter_sum", for example.
std::string renamed(const Combiner& how, std::string_view word) {
  return fmt::format("{}{}", word, how.reduction.substr(how.reduction.find('_')));
}

void expect_combinable(const Inference& operands, const Combiner& how) {
  const DType dtype = operands[0].dtype;
  operands.expect(dtype != DType::boolean || &how == &maximizing || &how == &minimizing, "takes numbers");
  operands.expect(is_float(dtype) || &how != &log_adding, "takes floats");
}

/// Takes one step of Kahan's summation. The total at `target` is followed by its error along `pair_axis`.
void add_compensated(Workspace& space, const Index& target, std::int64_t pair_axis, Val term) {
  Index error_index = target;
  error_index[pair_axis] = 1;
  const auto [sum, error] = kernel::two_sum(space.load(target), term + space.load(error_index));
  space.store(target, sum);
  space.store(error_index, error);
}

Shape after(const Shape& shape, std::int64_t axis) { return part(shape, axis + 1, shape.size()); }

Term cumulate_backwards(const Combiner& how, Term x, std::int64_t axis) {
  return reversed(cumulate(how, reversed(x, axis), axis), axis);
}

/// The gradient of `cumulative_product`. A factor before the first zero gets the later products divided by
/// itself. The first zero gets the same with 1 in its place, and later factors get nothing. The second zero
/// is treated like the first, which makes the second derivative exact.
Term cumprod_gradient(Term x, Term products, Term adjoint, std::int64_t axis) {
  const Term one = scalar_like(x, 1);
  const Term zero_count = cumulate(summing, cast(is_zero(x), DType::i64), axis);
  const auto later = [&](Term y) { return cumulate_backwards(summing, adjoint * y, axis); };
  Term gradients = later(products) / select(is_zero(x), one, x);
  for (const double ordinal : {1, 2}) {
    const Term is_that_zero = bit_and(is_zero(x), is_zero(zero_count - ordinal));
    gradients =
        select(is_that_zero, later(cumulate(multiplying, select(is_that_zero, one, x), axis)), gradients);
  }
  return gradients;
}

/// The gradient of `cumulative_log_sum_exp`: the sum over later totals of `adjoint * exp(x - total)`. The
/// terms avoid overflow only as logarithms, so the adjoint is written as a difference of two positive
/// tensors.
Term logcumsumexp_gradient(Term x, Term totals, Term adjoint, std::int64_t axis) {
  const auto later = [&](Term weights) {
    return exp(x + cumulate_backwards(log_adding, log(weights) - totals, axis));
  };
  const Term largest = reduce(maximizing, absolute(adjoint), {axis});
  const Term offset = select(is_zero(largest), scalar_like(x, 1), largest * 2);
  return later(offset + adjoint) - later(offset);
}

}  // namespace

Cumulate::Cumulate(const Combiner& how, std::int64_t axis)
    : mnemonic(renamed(how, "cumulative")), how(how), axis(axis) {}

Types Cumulate::infer(Inference& operands) const {
  operands.expect_operands(1);
  operands.expect_axis(axis, operands[0].rank());
  expect_combinable(operands, how);
  return {operands[0]};
}

Dim Cumulate::max_threads_per_task(const Types& operands) const {
  return product(after(operands[0].shape, axis));
}

Terms Cumulate::gradient(const Terms& operands, Term result, Term adjoint) const {
  if (&how == &summing) return {cumulate_backwards(summing, adjoint, axis)};
  return {
      (&how == &multiplying ? cumprod_gradient : logcumsumexp_gradient)(operands[0], result, adjoint, axis)};
}

Scatter::Scatter(const Combiner* how, std::int64_t axis, bool wraps)
    : mnemonic(how != nullptr ? renamed(*how, "scatter") : "scatter"), how(how), axis(axis), wraps(wraps) {}

Types Scatter::infer(Inference& operands) const {
  operands.expect_operands(3);
  const TensorType& data = operands[0];
  const TensorType& positions = operands[1];
  const TensorType& updates = operands[2];
  operands.expect_axis(axis, data.rank());
  operands.expect(positions.dtype == DType::i32 || positions.dtype == DType::i64, "positions are i32 or i64");
  operands.expect(updates.dtype == data.dtype, "the updates and the data differ in dtype");
  operands.expect(positions.rank() == data.rank() && updates.rank() == data.rank(),
                  "the operands differ in rank");
  if (how != nullptr) expect_combinable(operands, *how);
  if (compensated) {
    operands.expect(how == &summing && is_float(data.dtype), "only a sum of floats can be compensated");
    operands.expect(
        axis + 1 < std::ssize(data.shape) && data.shape[axis + 1] == 2 && updates.shape[axis + 1] == 1,
        "a compensated sum needs a next axis of 2 in the data, and of 1 in the updates");
  }
  for (const std::int64_t other : count_from(0, std::ssize(data.shape))) {
    if (positions.shape[other] != 1)
      operands.require_equal(positions.shape[other], updates.shape[other],
                             "the positions do not fit the updates");
    if (other != axis)
      operands.require_at_most(updates.shape[other], data.shape[other],
                               "the updates are larger than the data off the axis");
  }
  // The program relies on this requirement. It cannot do the check itself, since it does not run for an empty
  // result.
  operands.require_at_most(min(updates.elements(), 1), data.shape[axis],
                           "an index is out of range, since the axis is empty");
  return {data};
}

// Rewrites a float `scatter_sum` for accuracy. The result's elements are the accumulators, and the positions
// decide how many terms each gets, so blocked summation does not apply. Instead, if the sum may be long, each
// element keeps its rounding error beside it (Kahan summation). Narrow floats are summed in f32.
Term Scatter::fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const {
  const Dim& terms = operands[2].dim(axis);
  if (how != &summing || compensated || !is_float(result.dtype) || surely_at_most(terms, 1)) return {};
  if (is_narrow_float(result.dtype))
    return cast(builder.add(*this, {widened(operands[0]), operands[1], widened(operands[2])}), result.dtype);
  if (surely_at_most(terms, kernel::product_blocks.block)) return {};

  const auto with_next_axis = [&](Term x) { return reshape_axis(x, axis, {x.dim(axis), 1}); };
  const Term totals = with_next_axis(operands[0]);
  const Term pairs = concat({totals, zeros(totals, totals.shape())}, axis + 1);
  Scatter kahan = *this;
  kahan.compensated = true;
  const Term sums = builder.add(kahan, {pairs, with_next_axis(operands[1]), with_next_axis(operands[2])});
  return reshape(slice(sums, axis + 1, 0, 1), result.shape);
}

// Only updates that differ along `axis` can collide, so the axes before it are split among tasks, and the
// axes after it are vectorized.
void Scatter::program(Workspace& space) const {
  kernel::Builder& code = space.code();
  const Shape& data = space.result().shape;
  const Shape& updates = space.operand(2).shape;
  const auto update = [&](const Index& index) {
    Index target = index;
    target[axis] =
        space.position(1, broadcast_index(index, space.operand(1).shape), max(data[axis], 1), wraps);
    const Val element = space.at(2, index);
    if (compensated) return add_compensated(space, target, axis + 1, element);
    space.store(target, how != nullptr ? how->combine(space.load(target), element) : element);
  };
  code.parallel(part(data, 0, axis), [&](const Index& outer) {
    code.when(~space.is_in_place(), [&] {
      space.across(part(data, axis, data.size()), [&](const Index& rest) {
        space.store(joined(outer, rest), space.at(0, joined(outer, rest)));
      });
    });
    const auto in_bounds =
        mapped(count_from(0, axis), [&](std::int64_t i) { return updates[i] - 1 - outer[i]; });
    code.when(code.all_nonnegative(in_bounds), [&] {
      code.loop(updates[axis], [&](const Dim& step) {
        space.across(after(updates, axis),
                     [&](const Index& inner) { update(joined(joined(outer, {step}), inner)); });
      });
    });
  });
}

Dim Scatter::max_threads_per_task(const Types& operands) const {
  return product(after(operands[0].shape, axis - 1));
}

Terms Scatter::gradient(const Terms& operands, Term result, Term adjoint) const {
  const Term positions = operands[1];
  const Shape& updates = operands[2].shape();
  const auto gathered = [&](Term x) { return gather_along(x, broadcast(positions, updates), axis, wraps); };
  if (how == nullptr) {
    // Scattering the updates' indices tells which of several colliding updates won. The indices count from 1,
    // so 0 marks an element that no update reached.
    const Shape along = joined({updates[axis]}, Shape(updates.size() - axis - 1, 1));
    const Term update_ids = broadcast(reshape(iota(adjoint.builder(), along[0]) + 1, along), updates);
    const Term winners = scatter(zeros(update_ids, adjoint.shape()), positions, update_ids, axis);
    return {masked(is_zero(winners), adjoint),
            {},
            masked(equal(gathered(winners), update_ids), gathered(adjoint))};
  }
  const auto combine = [&](const Combiner& by, const Terms& x) {
    return scatter(x[0], positions, x[1], axis, &by);
  };
  const auto spread = [&](Term groups, std::size_t member) {
    return member == 0 ? groups : gathered(groups);
  };
  const Terms gradients =
      reduction_gradient(*how, {combine, spread}, {operands[0], operands[2]}, result, adjoint);
  return {gradients[0], {}, gradients[1]};
}

Term cumulate(const Combiner& how, Term x, std::int64_t axis) {
  return x.builder().add(Cumulate(how, axis), {x});
}

Term scatter(Term data, Term positions, Term updates, std::int64_t axis, const Combiner* how, bool wraps) {
  return data.builder().add(Scatter(how, axis, wraps), {data, positions, updates});
}

}  // namespace ingot::ops
