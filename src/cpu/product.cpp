#include "cpu/product.hpp"

#include "ops/movement.hpp"
#include "ops/windows.hpp"

namespace ingot::cpu {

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
