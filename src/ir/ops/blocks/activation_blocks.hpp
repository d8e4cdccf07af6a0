// Dynamic quantization of activations to int8, with one scale for each block of 32 along the last axis.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

inline constexpr std::int64_t activation_block = 32;

/// Rounds each f32 to a whole multiple of its block's scale, which is 1/127 of the block's greatest
/// magnitude. The last block may be short. A NaN or an infinity makes its whole block NaN.
struct RoundBlocks final : Define<RoundBlocks, Composite> {
  static constexpr auto mnemonic = "round_blocks";

  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
  /// The straight-through estimator, since the rounding only stands in for the identity.
  Terms gradient(const Terms& /*operands*/, Term /*result*/, Term adjoint) const override {
    return {adjoint};
  }
};

Term round_blocks(Term x);

/// The parts of a row of encoded activations, by their offsets in 32-bit words. The integers come first, four
/// in a word and padded with zeros to whole blocks. Each block's f32 scale follows, and then the sum of each
/// 16 integers, from which a product computes the terms for its weights' zero points and offsets.
struct EncodedRow {
  static constexpr std::int64_t sum_length = 16;

  explicit EncodedRow(std::int64_t depth) : blocks(ceil_divide(depth, activation_block).value()) {}

  std::int64_t blocks;
  std::int64_t scales = blocks * activation_block / 4;
  std::int64_t sums = scales + blocks;
  std::int64_t words = sums + (blocks * activation_block / sum_length);
};

/// Computes the integers and scales of `round_blocks`: f32[..., depth] becomes i32[..., words of an
/// `EncodedRow`]. Only CPUs have it.
struct EncodeActivations final : Define<EncodeActivations, Irregular> {
  static constexpr auto mnemonic = "encode_activations";

  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
};

/// Returns the f32 values that encoded rows of this depth stand for.
Term decode_activations(Term encoded, std::int64_t depth);

}  // namespace ingot::ops
