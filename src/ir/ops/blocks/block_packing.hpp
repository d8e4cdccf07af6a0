// The packed layout of a matrix in a block format, and the code that writes it.
//
// A matrix [rows, depth] is stored row by row, each as whole blocks. Packing cuts it into panels of 16 rows,
// and interleaves the rows' blocks unit by unit: a 4-byte word of values, a float, or any other byte. The
// unit at offset `start` of row `r`'s block goes to `start * 16 + r * size`. For Q4_0:
//
//   stored   row 0: d0 a0 b0 c0 e0 | ...     packed   d0..d15  a0..a15  b0..b15  c0..c15  e0..e15 | ...
//            row 1: d1 a1 b1 c1 e1 | ...
//
// So a vector load, a shift and a mask give four consecutive values of each of 16 rows, which is the operand
// of a dot-product instruction. The layout has the stored size, and is the same on every target.
#pragma once

#include "ir/ops/blocks/block_format.hpp"
#include "support/tensor.hpp"

namespace ingot::ops {

inline constexpr std::int64_t panel_rows = 16;
inline constexpr int values_per_word = 4;

/// Returns a field of values as it is packed. Where neighbouring values share a byte, packing spreads them
/// over the bytes of their word.
inline BitField as_packed(BitField field) {
  field.run = std::max(field.run, values_per_word);
  return field;
}

/// The bytes of a block that stay together when it is packed.
struct PackingUnit {
  std::int64_t start;
  std::int64_t size = 1;
  /// The width of the values that packing spreads over the unit's bytes, or 0 if they keep their places.
  int spread_bits = 0;
};

std::vector<PackingUnit> packing_units(const BlockFormat& format);

/// Returns the shape of the packed u8 tensor: [panels, blocks, bytes of 16 blocks].
Integers packed_shape(const BlockFormat& format, std::int64_t rows, std::int64_t depth);

/// Packs whole rows, which start at a multiple of `panel_rows`, and pads the last panel with zeros. If the
/// depth is not whole blocks, each row must be padded to its last block's end.
void pack_rows(const BlockFormat& format, std::int64_t depth, std::span<const std::byte> rows,
               std::span<std::byte> panels);

/// Packs a matrix in an affine format. `values` is u8[rows, depth], with one unsigned value in each byte, and
/// any strides. `scales` and `offsets` are [rows, blocks], in the format's dtypes. Each is read only if
/// the format stores it.
Tensor pack_affine(const BlockFormat& format, const Tensor& values, const Tensor& scales,
                   const Tensor& offsets = {});

/// Rounds f32 values to whole blocks of Q4_0 or Q8_0, as they are stored. Throws if a value is not finite, or
/// too large for the format.
void quantize_blocks(const BlockFormat& format, std::span<const float> values, std::span<std::byte> blocks);

}  // namespace ingot::ops
