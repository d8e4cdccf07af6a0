// The operator that reads a matrix in a block format.
#pragma once

#include "ir/ops/blocks/block_packing.hpp"
#include "ir/ops/families.hpp"

namespace ingot::ops {

/// Computes f32[..., rows, depth] from u8[..., packed_shape(format, rows, depth)]. Its readers decode the
/// elements that they need, so the f32 weights exist only in registers.
struct DecodeBlocks final : Define<DecodeBlocks, Lookup> {
  static constexpr auto mnemonic = "decode_blocks";
  std::string format_name;
  std::int64_t rows;
  std::int64_t depth;
  /// If this is false, the operand is the blocks as they are stored, u8[..., rows, blocks, bytes]. Products
  /// read only packed blocks directly.
  bool is_packed;
  /// If this is not empty, it is the axes into which the depth is split, and the result has the layout of a
  /// convolution's weights: [..., filter..., rows].
  Integers filter;

  explicit DecodeBlocks(std::string_view format = "f32", std::int64_t rows = 0, std::int64_t depth = 0,
                        bool is_packed = true)
      : format_name(format), rows(rows), depth(depth), is_packed(is_packed) {}
  std::vector<Attribute> attributes() override {
    return {{"format", &format_name},
            {"rows", &rows},
            {"depth", &depth},
            {"packed", &is_packed, is_packed},
            {"filter", &filter, filter.empty()}};
  }
  Types infer(Inference& operands) const override;
  Val element(kernel::Builder& code, const Index& index, const Types& operands, Read read) const override;

  const BlockFormat& format() const { return *block_format_named(format_name); }
  /// Checks that an operand holds such matrices, and returns the dims along which they are stacked.
  Shape leading_dims(const Inference& operands, std::size_t operand) const;
};

Term decode_blocks(Term panels, const BlockFormat& format, std::int64_t rows, std::int64_t depth);

}  // namespace ingot::ops
