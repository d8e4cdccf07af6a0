#include "frontend/onnx/dim_names/broadcast_names.hpp"

#include <set>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::onnx {

Value BroadcastNames::with_dims(Value value, FunctionRef<Dim(Term, const Dim&)> change) const {
  const Term* tensor = std::get_if<Term>(&value.contents);
  if (tensor == nullptr || !*tensor || &tensor->builder().block() != &body_) return value;
  const Shape shape = mapped(tensor->shape(), [&](const Dim& dim) { return change(*tensor, dim); });
  if (shape != tensor->shape()) value.contents = ops::reshape(*tensor, shape);
  return value;
}

Value BroadcastNames::abbreviated(Value value) {
  return with_dims(std::move(value), [&](Term tensor, const Dim& dim) {
    if (!ops::is_wide_broadcast(dim)) return dim;
    Dim name = ops::read_dims(symbols_, ops::scalar_of(tensor.builder(), dim, DType::i64), dim_range).front();
    parts_[name] = ops::broadcast_parts(dim);
    return name;
  });
}

Value BroadcastNames::spelled_out(Value value) const {
  if (parts_.empty()) return value;
  constexpr std::size_t most_spelled_out = 256;
  return with_dims(std::move(value), [&](Term /*tensor*/, const Dim& dim) {
    Shape leaves;
    std::set<Dim, DimOrder> names;
    for (Shape pending = ops::broadcast_parts(dim); !pending.empty();) {
      const Dim next = pending.back();
      pending.pop_back();
      if (!parts_.contains(next)) {
        leaves.push_back(next);
      } else if (names.insert(next).second) {
        pending = joined(std::move(pending), parts_.at(next));
      }
    }
    return names.empty() || leaves.size() > most_spelled_out ? dim : ops::broadcast_of(leaves);
  });
}

std::optional<Dim> named_broadcast(const graph::Node& node) {
  const graph::Node* source = node.as<ops::ReadDim>() != nullptr ? node.operand(0)->producer() : nullptr;
  const auto* dims = source != nullptr ? source->as<ops::Dims>() : nullptr;
  const bool is_named = dims != nullptr && ops::is_wide_broadcast(dims->values.front());
  return is_named ? std::optional(dims->values.front()) : std::nullopt;
}

}  // namespace ingot::onnx
