#include "backend/loops/product.hpp"

namespace ingot::loops {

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

Features features_of(const graph::Node& contraction) {
  const Product gemm(contraction);
  return {typical(product(gemm.batch) * gemm.groups), typical(product(gemm.rows)), typical(gemm.columns),
          typical(product(gemm.depth)), contraction.operand(0)->dtype()};
}

}  // namespace ingot::loops
