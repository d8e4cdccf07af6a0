#include "cpu/product.hpp"

#include "ops/movement.hpp"
#include "ops/windows.hpp"

namespace ingot::cpu {

Product::Product(const graph::Node& contraction) : dtype(contraction.result()->dtype()) {
  const auto& op = *contraction.as<ops::Contraction>();
  const Shape& shape = contraction.result()->shape();
  const ops::Types types = contraction.operand_types();
  groups = op.column_groups();
  columns = shape.back() / groups;
  depth = op.domain(types);

  const Index index = symbolic_index(shape);
  const Index second = op.summand(index, Index(depth.size()), types).factors[1];
  const auto is_row = [&](const Dim& axis) {
    return axis.is_constant() ||
           std::ranges::none_of(second, [&](const Dim& dim) { return mentions(dim, axis); });
  };
  std::size_t first_row = shape.size() - 1;
  while (first_row > 0 && is_row(index[first_row - 1])) --first_row;
  batch = part(shape, 0, first_row);
  rows = part(shape, first_row, shape.size() - 1);
}

bool is_packed(const graph::Node& node, const Target& target) {
  const auto* contraction = node.as<ops::Contraction>();
  const graph::Node* weights = contraction != nullptr ? node.operand(1)->producer() : nullptr;
  if (weights == nullptr || weights->as<ops::Unpack>() == nullptr) return false;
  const DType dtype = node.result()->dtype();
  const std::int64_t width = weights->operand(0)->shape().back().value();
  return is_float(dtype) && !is_narrow_float(dtype) &&
         weights->as<ops::Unpack>()->groups == contraction->column_groups() &&
         width % target.lanes(dtype) == 0 && width <= widest_tile * target.lanes(dtype) &&
         (node.as<ops::Conv>() == nullptr || !node.as<ops::Conv>()->window.is_padded());
}

}  // namespace ingot::cpu
