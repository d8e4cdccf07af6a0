// The plan of a product with block weights: its arithmetic, its register tiles and its cache blocking.
#pragma once

#include "backend/cpu/target.hpp"
#include "ir/kernel/builder.hpp"
#include "ir/ops/blocks/block_product.hpp"

namespace ingot::cpu {

/// How a tile multiplies. With integers, the weights' values are made unsigned by adding a zero point.
enum class BlockArithmetic : std::uint8_t {
  floats,          ///< multiply-adds of decoded weights
  unsigned_bytes,  ///< vpdpbusd or usdot
  signed_bytes,    ///< sdot
  byte_pairs,      ///< vpmaddubsw, whose i16 sums are widened before they can overflow
  halves,          ///< dots of i16, one for the even bytes and one for the odd
};

struct BlockTileShape {
  int rows;
  int vectors;
};

/// One way to run the product. A run takes the first variant whose limits it meets.
struct BlockVariant {
  BlockTileShape tile;
  std::int64_t most_rows = dim_range.high;
  std::int64_t least_columns_per_worker = 0;
  /// Whether each slice is decoded into memory once, and not in registers by each tile.
  bool decodes_first = false;
};

/// An integer dot product starts from these bits. Read as an f32, its sum is then the integer plus
/// `float_seed`, with no conversion.
inline constexpr std::int32_t integer_seed = 0x4b400000;
inline constexpr double float_seed = 0x1.8p23;

using kernel::CacheLevel;

struct BlockPlan {
  BlockPlan(const ops::DecodeBlocks& matrix, bool on_integers, const Target& target);

  const ops::BlockFormat& format;
  std::int64_t columns;
  std::int64_t depth;
  std::int64_t blocks;
  int lanes;
  int registers;
  bool has_fused_multiply_add;
  bool multiplies_by_lane;

  BlockArithmetic arithmetic = BlockArithmetic::floats;
  /// What is added to each value to make it unsigned, and the greatest result.
  int zero = 0;
  int greatest = 0;
  /// The elements of the depth that a tile takes in one step. With integers, they share their scales.
  std::int64_t span = 1;

  std::vector<BlockVariant> variants;
  /// The blocks in a slice of the depth, whose decoded weights fit the first-level cache.
  std::int64_t slice_blocks = 1;
  /// The most rows that a task takes at once, so that they stay in the second-level cache.
  std::int64_t band_rows = 0;

  /// The tile for many rows, to which the slices and the bands are fitted.
  BlockTileShape tall_tile() const { return variants.back().tile; }
  bool on_integers() const { return arithmetic != BlockArithmetic::floats; }
  /// Whether values above 127 are made signed again, which leaves no zero point.
  bool flips_sign() const { return arithmetic == BlockArithmetic::signed_bytes && greatest > 127; }
  /// The bit of an f32 at which magic-number conversion puts the lower of two neighbouring values. Bit 0
  /// saves a shift, but only a higher one makes the magic number short enough to be scaled exactly.
  int magic_place() const {
    if (!format.scale.is_stored()) return 0;
    return greatest < 128 ? 8 : 7;
  }
  /// Whether one multiply-add can remove the magic number and the zero point and apply the scale, exactly.
  bool scales_magic() const;
  /// Whether `float_seed` times a scale is exact, so that one multiply-add removes the seed and scales.
  bool scales_seed() const { return has_fused_multiply_add && format.scale.dtype == DType::f16; }
  /// The operands that each word of four integers becomes.
  int planes() const { return arithmetic == BlockArithmetic::halves ? 2 : 1; }

  /// A decoded span is a list of vectors: the operands of its multiplications, and with integers its scale,
  /// `-float_seed` times that scale, and its offset. The last two are there only if they are used.
  int operands() const {
    return static_cast<int>(on_integers() ? span / ops::values_per_word * planes() : span);
  }
  int scale_item() const { return operands(); }
  int seed_item() const { return scale_item() + 1; }
  int offset_item() const { return seed_item() + (scales_seed() ? 1 : 0); }
  int items() const { return on_integers() ? offset_item() + (format.offset ? 1 : 0) : operands(); }

  /// Returns how many of a tile's totals fit in the registers that its sums and operands leave.
  int totals_in_registers(const BlockVariant& variant) const;

  std::int64_t slice_depth() const { return slice_blocks * format.elements; }
  std::int64_t slices() const { return ceil_divide(blocks, slice_blocks).value(); }
  Dim blocks_in(const Dim& slice) const { return piece_length(blocks, slice_blocks, slice); }

  /// Returns the length of piece `number`, when `total` is cut into pieces of `length`.
  static Dim piece_length(std::int64_t total, std::int64_t length, const Dim& number) {
    return total % length == 0 ? length : clamp(total - number * length, 0, length);
  }
};

kernel::Val load_vector(kernel::Builder& code, const BlockPlan& plan, kernel::Val pointer, const Dim& offset);
void store_vector(kernel::Builder& code, const BlockPlan& plan, kernel::Val pointer, const Dim& offset,
                  kernel::Val vector);

}  // namespace ingot::cpu
