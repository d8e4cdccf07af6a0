#pragma once

#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Weights in f32 from their packed codes. Like `unpack`, it is how a contraction knows the layout of its
/// second operand, which then exists only in registers.
///
/// The codes are [panels, ..., rows, width] bytes, each of which holds `8 / bits` rows of a column, the first
/// at its low end. They are signed if the bytes are. The scales are [panels, blocks, width] floats, each for
/// `block_size` rows. A weight is `code * scale`, plus an offset if there is a third operand like the scales.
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

  std::int64_t codes_in_byte() const { return 8 / bits; }
};

}  // namespace ingot::ops
