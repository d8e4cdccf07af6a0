// Operators that make a tensor out of attributes and dims.
#include "frontend/onnx/operators/common.hpp"

namespace ingot::onnx {
namespace {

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
  return vector_of(node.builder(), part(x.shape(), start, end));
}

Term range(Node& node) {
  node.expect("stash_type", 1);
  const Terms scalars = mapped(count_from(0, 3), [&](std::int64_t input) { return as_scalar(node[input]); });
  return arange(node.symbols(), scalars[0], scalars[1], scalars[2]);
}

Term eye_like(Node& node) {
  const Term x = of_rank(node[0], 2);
  const Term diagonal = positions_along(x, 0) + integer_of(node.builder(), node.integer("k", 0));
  return ops::cast(ops::equal(diagonal, positions_along(x, 1)),
                   dtype_attribute(node, "dtype").value_or(x.dtype()));
}

Term one_hot(Node& node) {
  Term hot = ops::cast(node[0], DType::i64);
  const std::int64_t axis = normalize_axis(node.integer("axis", -1), hot.rank() + 1);
  const Dim depth = read_dim(node.symbols(), ops::cast(as_scalar(node[1]), DType::i64));
  hot = ops::select(is_below(hot, 0), hot + integer_of(node.builder(), depth), hot);
  const Term classes = along(ops::iota(node.builder(), depth), axis, hot.rank() + 1);
  const Term is_hot = ops::equal(unsqueeze(hot, axis), classes);
  const Term values = ops::reshape(node[2], {2});
  const Term on = pick(values, 0, 1);
  return ops::select(is_hot, on, pick(values, 0, 0));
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
      {"Size", 1, [](Node& node) { return integer_of(node.builder(), node[0].type().elements()); }},
  };
}

}  // namespace ingot::onnx
