// Running totals, and updates at given positions.
#include "ir/ops/irregular/accumulation.hpp"
#include "frontend/onnx/operators.hpp"
#include "frontend/onnx/positions.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::onnx {
namespace {

Term reversed(Term x, std::int64_t axis) { return ops::slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

/// Moves the elements one step along `axis`, and `first` takes the place that they leave.
Term delayed(Term x, std::int64_t axis, double first) {
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  before[axis] = 1;
  after[axis] = -1;
  return ops::pad(x, before, after, ops::scalar_like(x, first));
}

Translation running(const ops::Combiner& how, double identity) {
  return [&how, identity](Node& node) {
    const bool is_exclusive = node.flag("exclusive");
    const bool runs_backwards = node.flag("reverse");
    return for_axis(node, node[1], node[0].rank(), node[0].rank(), [&](std::int64_t axis) {
      const auto in_order = [&](Term x) { return runs_backwards ? reversed(x, axis) : x; };
      const Term totals = ops::cumulate(how, in_order(node[0]), axis);
      return in_order(is_exclusive ? delayed(totals, axis, identity) : totals);
    });
  };
}

/// Each element's mean with its updates. That of integers rounds down.
Term scatter_mean(Term data, Term positions, Term updates, std::int64_t axis) {
  if (data.dtype() == DType::boolean) fail("booleans have no mean");
  const DType wide = is_float(data.dtype()) ? DType::f64 : integer_dtype(8, is_signed_integer(data.dtype()));
  const Term x = ops::cast(data, wide);
  const Term y = ops::cast(updates, wide);
  const auto sum = [&](Term start, Term rest) {
    return ops::scatter(start, positions, rest, axis, &ops::summing);
  };
  const auto ones = [](Term like) { return ops::broadcast(ops::scalar_like(like, 1), like.shape()); };
  const Term count = sum(ones(x), ones(y));
  if (is_float(wide)) return ops::cast(sum(x, y) / count, data.dtype());

  // The sum might overflow, so quotients and remainders are added up apart.
  const Term divisor = ops::gather_along(count, ops::broadcast(positions, y.shape()), axis);
  const Term left_over = sum(x - x / count * count, y - y / divisor * divisor);
  const Term carry = left_over / count;
  const Term excess = ops::cast(ops::less(left_over, carry * count), wide);
  return ops::cast(sum(x / count, y / divisor) + carry - excess, data.dtype());
}

Term scatter_with_reduction(Node& node, Term data, Term positions, Term updates, std::int64_t axis) {
  const std::string_view reduction = node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean") return scatter_mean(data, positions, updates, axis);
  const bool is_logical = data.dtype() == DType::boolean;
  const std::map<std::string_view, const ops::Combiner*> combiners{
      {"none", nullptr},
      {"add", is_logical ? &ops::maximizing : &ops::summing},
      {"mul", is_logical ? &ops::minimizing : &ops::multiplying},
      {"max", &ops::maximizing},
      {"min", &ops::minimizing},
  };
  return ops::scatter(data, positions, updates, axis, combiners.at(reduction));
}

Term scatter_elements(Node& node) {
  return scatter_with_reduction(node, node[0], node[1], node[2], node.axis(node[0], 0));
}

/// Merges the axes that the coordinates span, and scatters whole rows along that one.
Term scatter_points(Node& node) {
  const Term data = node[0];
  const Term points = node[1];
  const Term updates = node[2];
  const std::int64_t axes = points.rank() > 0 ? points.dim(-1).constant().value_or(-1) : -1;
  if (axes < 0 || axes > data.rank())
    fail("indices of type {} are not coordinates in {}", points.type(), data.type());
  const Shape spanned = part(data.shape(), 0, axes);
  const Shape row = part(data.shape(), axes, data.rank());
  const Shape list = part(points.shape(), 0, points.rank() - 1);
  const Shape expected = joined(list, row);
  const std::string fault = fmt::format("the updates are {}, not {}", updates.shape(), expected);
  if (updates.rank() != std::ssize(expected)) throw Error(fault);
  for (const std::int64_t axis : count_from(0, updates.rank()))
    node.builder().require_equal(updates.dim(axis), expected[axis], fault);

  // Looking the points up among the rows' numbers checks each coordinate against its own axis.
  const Term numbers = ops::reshape(ops::iota(node.builder(), product(spanned)), spanned);
  const Term rows = ops::reshape(ops::gather_points(numbers, points, 0), {product(list), 1});
  const Term updated = scatter_with_reduction(node, ops::reshape(data, {product(spanned), product(row)}),
                                              rows, ops::reshape(updates, {product(list), product(row)}), 0);
  return ops::reshape(updated, data.shape());
}

Term update_cache(Node& node) {
  const Term cache = node[0];
  const Term update = node[1];
  const std::int64_t axis = node.axis(cache, -2);
  if (axis == 0 || update.rank() != cache.rank())
    fail("{} cannot update axis {} of {}", update.type(), axis, cache.type());
  Term positions = along(ops::iota(node.builder(), update.dim(axis)), axis, cache.rank());
  if (const Term starts = node.optional(2)) positions = positions + along(starts, 0, cache.rank());
  const bool is_circular = node.choice("mode", {"linear", "circular"}) == "circular";
  if (is_circular) positions = wrapped(positions, cache.dim(axis));
  return ops::scatter(cache, positions, update, axis, nullptr, /*wraps=*/is_circular);
}

}  // namespace

Operators accumulation_operators() {
  return {
      {"CumProd", 26, running(ops::multiplying, 1)},
      {"CumSum", 11, running(ops::summing, 0)},
      {"LogCumSumExp", 29,
       [](Node& node) { return ops::cumulate(ops::log_adding, node[0], node.axis(node[0], 0)); }},
      {"Scatter", 9, scatter_elements},
      {"ScatterElements", 11, scatter_elements},
      {"ScatterND", 11, scatter_points},
      {"TensorScatter", 24, update_cache},
  };
}

}  // namespace ingot::onnx
