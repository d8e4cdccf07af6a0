#include "cpu/product.hpp"

#include "ops/decode.hpp"
#include "ops/movement.hpp"
#include "ops/windows.hpp"

namespace ingot::cpu {

Product::Product(const graph::Node& contraction)
    : loops::Product(contraction), step_bytes(size_of(contraction.operand(1)->dtype())) {
  const graph::Node* weights = contraction.operand(1)->producer();
  if (const auto* decode = weights != nullptr ? weights->as<ops::Decode>() : nullptr) {
    method = Method::decoded;
    stride = decode->codes_in_byte();
    step_bytes = 1;
  } else if (contraction.as<ops::Contraction>()->widens) {
    method = contraction.operand(0)->dtype() == DType::i16 ? Method::dotted_words : Method::dotted;
    stride = size_of(dtype) / size_of(contraction.operand(0)->dtype());
    step_bytes *= stride;
  }
}

bool has_dot(const Target& target, DType left, DType right) {
  if (left == DType::i16) return right == DType::i8 || right == DType::i16;
  return left == DType::u8 ? right == DType::i8 && target.has_byte_dot
                           : left == DType::bf16 && target.has_bf16_dot;
}

bool is_packed(const graph::Node& node, const Target& target) {
  const auto* contraction = node.as<ops::Contraction>();
  const graph::Node* weights = contraction != nullptr ? node.operand(1)->producer() : nullptr;
  if (weights == nullptr || (node.as<ops::Conv>() != nullptr && node.as<ops::Conv>()->window.is_padded()))
    return false;
  const auto* unpack = weights->as<ops::Unpack>();
  if (unpack == nullptr && weights->as<ops::Decode>() == nullptr) return false;

  const Product all(node);
  const bool has_arithmetic = contraction->widens
                                  ? has_dot(target, node.operand(0)->dtype(), node.operand(1)->dtype())
                                  : is_float(all.dtype) && !is_narrow_float(all.dtype);
  const bool is_in_order =
      unpack != nullptr ? unpack->groups == all.groups && unpack->interleave == all.stride : all.groups == 1;
  const std::int64_t width = panel_width(*weights);
  return has_arithmetic && is_in_order && width % target.lanes(all.dtype) == 0 &&
         width <= widest_tile * target.lanes(all.dtype);
}

std::int64_t panel_width(const graph::Node& unpacking) {
  const auto* unpack = unpacking.as<ops::Unpack>();
  return unpacking.operand(0)->shape().back().value() / (unpack != nullptr ? unpack->interleave : 1);
}

}  // namespace ingot::cpu
