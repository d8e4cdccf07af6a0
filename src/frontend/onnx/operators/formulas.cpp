#include "frontend/onnx/operators/formulas.hpp"

namespace ingot::onnx::formulas {

Translation rounded_once(Term (*formula)(Node& node, Term x)) {
  return [=](Node& node) { return ops::cast(formula(node, ops::widened(node[0])), node[0].dtype()); };
}

Translation rounded_once(Term (*formula)(Term x)) {
  return [=](Node& node) { return ops::cast(formula(ops::widened(node[0])), node[0].dtype()); };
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

}  // namespace ingot::onnx::formulas
