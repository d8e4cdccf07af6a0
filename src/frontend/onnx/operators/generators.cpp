// Operators that make a tensor out of attributes and dims.

#include "frontend/onnx/operators/formulas.hpp"

namespace ingot::onnx {
namespace {

using namespace formulas;

Tensor constant_attribute(Node& node) {
  if (node.has("value")) return node.tensor("value");
  if (node.has("sparse_value")) return node.sparse_tensor("sparse_value");
  if (node.has("value_int")) return Tensor::of_integers(DType::i64, {}, {node.integer("value_int")});
  if (node.has("value_float")) return Tensor::of_reals(DType::f32, {}, {node.real("value_float")});
  if (node.has("value_ints")) {
    const Integers values = node.integers("value_ints");
    return Tensor::of_integers(DType::i64, {std::ssize(values)}, values);
  }
  if (node.has("value_floats")) {
    const Reals values = node.reals("value_floats");
    return Tensor::of_reals(DType::f32, {std::ssize(values)}, values);
  }
  node.refuse_unread();
  fail("it has no value");
}

Term constant_of_shape(Node& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : Tensor::of_reals(DType::f32, {}, {0});
  return ops::broadcast(as_scalar(ops::constant(node.builder(), value)), node.dims(node[0], dim_range));
}

Term shape(Node& node) {
  const Term x = node[0];
  const auto bound = [&](std::string_view name, std::int64_t fallback) {
    const std::int64_t axis = node.integer(name, fallback);
    return std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank());
  };
  const std::int64_t start = bound("start", 0);
  const std::int64_t end = std::max(bound("end", x.rank()), start);
  return ops::dims(node.builder(), {DType::i64, {end - start}}, part(x.shape(), start, end));
}

Dim range_length(Node& node, Term start, Term limit, Term delta) {
  if (is_float(start.dtype())) {
    const auto wide = [](Term x) { return ops::cast(x, DType::f64); };
    return max(node.dims(ops::cast(ops::ceil((wide(limit) - wide(start)) / wide(delta)), DType::i64))[0], 0);
  }
  const Dim step = node.dims(delta)[0];
  node.builder().require_at_most(1, max(step, -step), "delta is zero");
  const Dim first = node.dims(start)[0];
  const Dim distance = node.dims(limit)[0] - first;
  return max(surely_at_most(1, step) ? ceil_divide(distance, step) : -(-distance / step), 0);
}

Term range(Node& node) {
  node.expect("stash_type", 1);
  const Term start = as_scalar(node[0]);
  const Term delta = as_scalar(node[2]);
  const DType wide = arithmetic_dtype(start.dtype());
  Term values =
      ops::cast(ops::iota(node.builder(), range_length(node, start, as_scalar(node[1]), delta)), wide);
  if (ops::splat_value(delta) != 1) values = values * ops::cast(delta, wide);
  if (ops::splat_value(start) != 0) values = values + ops::cast(start, wide);
  return ops::cast(values, start.dtype());
}

Term eye_like(Node& node) {
  const Term x = of_rank(node[0], 2);
  const Term diagonal =
      positions_along(x, 0) + ops::scalar_of(node.builder(), node.integer("k", 0), DType::i64);
  return ops::cast(ops::equal(diagonal, positions_along(x, 1)),
                   dtype_attribute(node, "dtype").value_or(x.dtype()));
}

Term one_hot(Node& node) {
  Term hot = ops::cast(node[0], DType::i64);
  const std::int64_t axis = normalize_axis(node.integer("axis", -1), hot.rank() + 1);
  const Dim depth = node.dims(ops::cast(as_scalar(node[1]), DType::i64), dim_range).front();
  hot = ops::select(is_below(hot, 0), hot + ops::scalar_of(node.builder(), depth, DType::i64), hot);
  Shape shape = hot.shape();
  shape.insert(shape.begin() + axis, 1);
  const Term classes = along(ops::iota(node.builder(), depth), axis, hot.rank() + 1);
  const Term is_hot = ops::equal(ops::reshape(hot, shape), classes);
  const Term values = ops::reshape(node[2], {2});
  const Term on = as_scalar(ops::slice(values, 0, 1, 1));
  return ops::select(is_hot, on, as_scalar(ops::slice(values, 0, 0, 1)));
}

}  // namespace

Operators generator_operators() {
  return {
      {"Constant", 1, [](Node& node) { return ops::constant(node.builder(), constant_attribute(node)); }},
      {"ConstantOfShape", 9, constant_of_shape},
      {"EyeLike", 9, eye_like},
      {"OneHot", 9, one_hot},
      {"Range", 11, range},
      {"Shape", 1, shape},
      {"Size", 1,
       [](Node& node) { return ops::scalar_of(node.builder(), node[0].type().elements(), DType::i64); }},
  };
}

}  // namespace ingot::onnx
