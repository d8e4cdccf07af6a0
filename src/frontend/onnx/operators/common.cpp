#include "frontend/onnx/operators/common.hpp"

#include "frontend/lowerings/math/elementwise.hpp"

namespace ingot::onnx {

Translation widening(Term (*formula)(Node& node, Term x)) {
  return [=](Node& node) { return rounded_once(node[0], [&](Term x) { return formula(node, x); }); };
}

Translation widening(Term (*formula)(Term x)) {
  return [=](Node& node) { return rounded_once(node[0], formula); };
}

std::optional<DType> dtype_attribute(Node& node, std::string_view name) {
  const std::int64_t data_type = node.integer(name, 0);
  return data_type == 0 ? std::nullopt : std::optional(to_dtype(data_type));
}

std::int64_t count_attribute(Node& node, std::string_view name) {
  const std::int64_t count = node.integer(name);
  if (count < 1 || count > dim_range.high) fail("{} = {} is not a possible count", name, count);
  return count;
}

Integers per_axis(Node& node, std::string_view name, std::size_t count, std::int64_t least) {
  Integers values = node.integers(name, Integers(count, least));
  const auto is_valid = [&](std::int64_t value) { return value >= least && value <= dim_range.high; };
  if (values.size() != count || !std::ranges::all_of(values, is_valid))
    fail("{} = {} is not {} dims of at least {}", name, to_string(values), count, least);
  return values;
}

Quantized read_quantized(Node& node, std::size_t first) {
  return {node[first], ops::cast(node[first + 1], DType::f32), node.optional(first + 2)};
}

}  // namespace ingot::onnx
