#include "ir/ops/reductions.hpp"

#include "frontend/onnx/operators.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {
namespace {

/// Leaves the axes in place, with extent 1.
using Reducer = Term (*)(Term x, const Integers& axes);

Term sum(Term x, const Integers& axes) { return ops::reduce(ops::summing, x, axes); }
Term multiply(Term x, const Integers& axes) { return ops::reduce(ops::multiplying, x, axes); }
Term greatest(Term x, const Integers& axes) { return ops::reduce(ops::maximizing, x, axes); }
Term least(Term x, const Integers& axes) { return ops::reduce(ops::minimizing, x, axes); }
Term sum_magnitudes(Term x, const Integers& axes) { return sum(ops::absolute(x), axes); }
Term sum_squares(Term x, const Integers& axes) { return sum(x * x, axes); }
Term norm(Term x, const Integers& axes) { return ops::sqrt(sum_squares(x, axes)); }
Term log_sum(Term x, const Integers& axes) { return ops::log(sum(x, axes)); }

Term log_sum_exp(Term x, const Integers& axes) {
  // Shifting by the greatest keeps `exp` finite, but shifting by an infinity would give NaN.
  const Term top = greatest(x, axes);
  const Term infinity = ops::scalar_like(x, std::numeric_limits<double>::infinity());
  const Term shift = ops::select(ops::less(ops::absolute(top), infinity), top, ops::scalar_like(x, 0));
  return log_sum(ops::exp(x - shift), axes) + shift;
}

/// Computes on integers in f64, and on narrow floats in f32.
template <Reducer Function>
Term in_floats(Term x, const Integers& axes) {
  const DType wide = is_float(x.dtype()) ? arithmetic_dtype(x.dtype()) : DType::f64;
  return ops::cast(Function(ops::cast(x, wide), axes), x.dtype());
}

Term apply_keepdims(Node& node, Term reduced, const Integers& axes) {
  if (node.flag("keepdims", true)) return reduced;
  Integers kept = count_from(0, reduced.rank());
  std::erase_if(kept, [&](std::int64_t axis) { return contains(axes, axis); });
  return ops::reshape(reduced, permuted(reduced.shape(), kept));
}

Translation over_axes(Reducer reducer) {
  return [=](Node& node) {
    const Term x = node[0];
    Integers axes = node.axes(1, x.rank()).value_or(Integers());
    if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = count_from(0, x.rank());
    return apply_keepdims(node, reducer(x, axes), axes);
  };
}

Translation over_space(Reducer reducer) {
  return [=](Node& node) {
    const Term x = node[0];
    if (x.rank() < 3) fail("it takes [batch, channels, spatial...], not {}", x.type());
    return reducer(x, count_from(2, x.rank()));
  };
}

/// The first or last position that holds the extreme. As in NumPy, NaN is more extreme than any number.
Translation position_of(Reducer extreme) {
  return [=](Node& node) {
    const Term x = node[0];
    const std::int64_t axis = node.axis(x, 0);
    node.builder().require_at_most(1, x.dim(axis), "the axis is empty");
    Term is_extreme = ops::equal(x, extreme(x, {axis}));
    if (is_float(x.dtype())) is_extreme = ops::bit_or(is_extreme, ops::bit_not(ops::equal(x, x)));

    const bool takes_last = node.flag("select_last_index");
    const Term position = ops::reshape(ops::iota(node.builder(), x.dim(axis)),
                                       joined({x.dim(axis)}, Shape(x.rank() - axis - 1, 1)));
    const Term loser = ops::scalar_of(node.builder(), takes_last ? -1 : x.dim(axis), DType::i64);
    const Reducer choose = takes_last ? greatest : least;
    return apply_keepdims(node, choose(ops::select(is_extreme, position, loser), {axis}), {axis});
  };
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", 1, position_of(greatest)},
      {"ArgMin", 1, position_of(least)},
      {"GlobalAveragePool", 1, over_space(ops::mean)},
      {"GlobalMaxPool", 1, over_space(greatest)},
      {"ReduceL1", 1, over_axes(sum_magnitudes)},
      {"ReduceL2", 1, over_axes(in_floats<norm>)},
      {"ReduceLogSum", 1, over_axes(in_floats<log_sum>)},
      {"ReduceLogSumExp", 1, over_axes(in_floats<log_sum_exp>)},
      {"ReduceMax", 1, over_axes(greatest)},
      {"ReduceMean", 1, over_axes(ops::mean)},
      {"ReduceMin", 1, over_axes(least)},
      {"ReduceProd", 1, over_axes(multiply)},
      {"ReduceSum", 1, over_axes(sum)},
      {"ReduceSumSquare", 1, over_axes(sum_squares)},
  };
}

}  // namespace ingot::onnx
