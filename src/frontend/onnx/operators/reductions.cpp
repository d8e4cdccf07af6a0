// Reductions along axes, and running totals.
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::onnx {
namespace {

/// A reduction that leaves its axes in place, with extent 1.
using Reducer = Term (*)(Term x, const Integers& axes);

Term sum(Term x, const Integers& axes) { return ops::reduce(ops::summing, x, axes); }
Term multiply(Term x, const Integers& axes) { return ops::reduce(ops::multiplying, x, axes); }
Term greatest(Term x, const Integers& axes) { return ops::reduce(ops::maximizing, x, axes); }
Term least(Term x, const Integers& axes) { return ops::reduce(ops::minimizing, x, axes); }
Term sum_magnitudes(Term x, const Integers& axes) { return sum(ops::absolute(x), axes); }
Term sum_squares(Term x, const Integers& axes) { return sum(x * x, axes); }
Term norm(Term x, const Integers& axes) { return ops::sqrt(sum_squares(x, axes)); }
Term log_sum(Term x, const Integers& axes) { return ops::log(sum(x, axes)); }

/// Computes on integers in f64, and on narrow floats in f32.
template <Reducer Function>
Term in_floats(Term x, const Integers& axes) {
  const DType wide = is_float(x.dtype()) ? arithmetic_dtype(x.dtype()) : DType::f64;
  return ops::cast(Function(ops::cast(x, wide), axes), x.dtype());
}

Term apply_keepdims(Node& node, Term reduced, const Integers& axes) {
  return node.flag("keepdims", true) ? reduced : drop_axes(reduced, axes);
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
  return [=](Node& node) { return reducer(node[0], count_from(2, 2 + std::ssize(image_extents(node[0])))); };
}

Translation position_of(const ops::Combiner& how) {
  return [&how](Node& node) {
    const std::int64_t axis = node.axis(node[0], 0);
    return apply_keepdims(node, position_of_extreme(node[0], how, axis, node.flag("select_last_index")),
                          {axis});
  };
}

Translation running(const ops::Combiner& how) {
  return [&how](Node& node) {
    return for_axis(node.symbols(), node[1], node[0].rank(), node[0].rank(), [&](std::int64_t axis) {
      return lowerings::scan(node[0], how, {axis, node.flag("exclusive"), node.flag("reverse")});
    });
  };
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", 1, position_of(ops::maximizing)},
      {"ArgMin", 1, position_of(ops::minimizing)},
      {"CumProd", 26, running(ops::multiplying)},
      {"CumSum", 11, running(ops::summing)},
      {"GlobalAveragePool", 1, over_space(ops::mean)},
      {"GlobalMaxPool", 1, over_space(greatest)},
      {"LogCumSumExp", 29,
       [](Node& node) { return ops::cumulate(ops::log_adding, node[0], node.axis(node[0], 0)); }},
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
