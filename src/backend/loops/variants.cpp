#include "backend/loops/variants.hpp"

#include "backend/loops/product.hpp"

namespace ingot::loops {
namespace {

/// Returns a copy of a group's body in which the symbols of `rows` have this typical size.
std::unique_ptr<graph::Block> resized(const graph::Block& body, const Dim& rows, std::int64_t size) {
  const auto resize = [&](Dim dim) {
    for (const Dim& symbol : ingot::symbols_of(rows))
      dim = substitute(dim, symbol, with_typical_size(symbol, size));
    return dim;
  };
  const auto type_of = [&](const Value* value) {
    return TensorType{value->dtype(), mapped(value->shape(), resize)};
  };
  auto copy = std::make_unique<graph::Block>();
  std::unordered_map<const Value*, Value*> copies;
  for (const Value* argument : body.arguments()) copies[argument] = copy->add_argument(type_of(argument));
  for (const Node& node : body.nodes()) {
    Node& cloned =
        copy->insert(copy->nodes().end(), graph::map_dims(*node.op(), resize),
                     mapped(node.operands(), [&](const Value* operand) { return copies.at(operand); }),
                     mapped(node.results(), type_of));
    cloned.origins = node.origins;
    if (!node.results().empty()) copies[node.result()] = cloned.result();
  }
  return copy;
}

}  // namespace

void for_each_variant(const Group& group, FunctionRef<void(const Group&, const Dim&)> visit) {
  if (group.anchors().size() != 1 || group.anchors().front()->as<ops::Contraction>() == nullptr)
    return visit(group, 0);
  const Product gemm(*group.anchors().front());
  const Dim rows = product(gemm.rows);
  const bool is_one_typical = typical(rows) == 1;
  // A convolution seldom has a single pixel, unless the user says so.
  const bool may_be_one =
      is_one_typical || (gemm.depth.size() == 1 && typical(with_typical_size(rows, 1)) == 1);
  if (!typical_size(rows) || !may_be_one) return visit(group, 0);

  const auto other = resized(group.body(), rows, is_one_typical ? assumed_size : 1);
  visit(Group(group, is_one_typical ? group.body() : *other, {{0, 1}, is_one_typical}), 1 - rows);
  visit(Group(group, is_one_typical ? *other : group.body(), {{2, dim_range.high}, !is_one_typical}), 0);
}

std::int64_t rows_for_packing(const Dim& rows) {
  return typical(typical(rows) > 1 ? rows : with_typical_size(rows, assumed_size));
}

}  // namespace ingot::loops
