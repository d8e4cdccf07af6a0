// On-the-fly dequantization of packed weights, for weight-only quantization.
#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Computes f32 weights from packed quantized values. Like `unpack`, it tells a contraction the layout of its
/// second operand, so the f32 weights exist only in registers.
///
/// The first operand is bytes, [panels, ..., rows, width]. Each byte holds `8 / bits` rows of one column, the
/// first in its low bits. The values are signed if the bytes are. The second operand is the scales,
/// [panels, blocks, width], with one for every `block_size` rows. A weight is `value * scale`, plus an offset
/// if there is a third operand, which is shaped like the scales.
struct Decode final : Define<Decode, Lookup> {
  static constexpr auto mnemonic = "decode";
  std::int64_t columns;
  std::int64_t bits;
  std::int64_t block_size;

  explicit Decode(std::int64_t columns = 0, std::int64_t bits = 8, std::int64_t block_size = 1)
      : columns(columns), bits(bits), block_size(block_size) {}
  std::vector<Attribute> attributes() override {
    return {{"columns", &columns}, {"bits", &bits}, {"block_size", &block_size}};
  }
  Types infer(Inference& operands) const override;
  Val element(kernel::Builder& code, const Index& index, const Types& operands, Read read) const override;

  std::int64_t values_per_byte() const { return 8 / bits; }
};

}  // namespace ingot::ops
