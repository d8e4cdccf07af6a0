// The product of rows with a matrix in a block format, which never exists in f32.
#pragma once

#include "ir/ops/blocks/decode_blocks.hpp"

namespace ingot::ops {

/// Takes (x, panels), and computes `x @ transpose(decode_blocks(panels))`. `x` is f32[..., depth], or the
/// result of `encode_activations` if the format `takes_encoded_rows`.
///
/// With a third operand, the panels are a stack of matrices (experts), and that operand gives the position of
/// each row's matrix. It broadcasts with the rows of `x`.
struct BlockProduct final : Define<BlockProduct, Composite> {
  static constexpr auto mnemonic = "block_product";
  enum Operand : std::uint8_t { activations, panels, experts };

  DecodeBlocks matrix;
  /// Whether a negative position counts from the last expert, as in `gather`.
  bool wraps;

  explicit BlockProduct(DecodeBlocks matrix = DecodeBlocks(), bool wraps = true)
      : matrix(std::move(matrix)), wraps(wraps) {}
  std::vector<Attribute> attributes() override {
    return {{"format", &matrix.format_name},
            {"rows", &matrix.rows},
            {"depth", &matrix.depth},
            {"wraps", &wraps, wraps}};
  }
  Types infer(Inference& operands) const override;
  /// Lowers to a sum of products, since a reduction fuses with the decoding and a `matmul` does not.
  Terms lower(const Terms& operands) const override;
};

/// Whether a format can be multiplied in integers.
bool takes_encoded_rows(const BlockFormat& format);

}  // namespace ingot::ops
