// The table of block formats, in which a few consecutive weights are stored together with their scales. A
// format's fields are data, from which its semantics, its packing and its kernels are all derived:
//
//   weight[i] = scale[i / group] * value[i] + offset[i / group]
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "support/dim.hpp"
#include "support/dtype.hpp"

namespace ingot::ops {

/// Some bits of each of a block's small integers. Each `run` of bytes holds `run` integers in its lowest
/// bits, the next `run` integers in the bits above those, and so on.
struct BitField {
  int start;  ///< the offset of the field's first byte in the block
  int bits;
  int run = 1;
  int place = 0;  ///< the lowest bit of the integer that this field supplies
  int skip = 0;   ///< the number of low bits of each byte that belong to another field
  /// If `count` is not 0, only the integers from `first` to `first + count - 1` have this field.
  int first = 0;
  int count = 0;

  /// Return the offset from `start` of the byte that holds an integer's bits, and their position in it.
  Dim byte_of(const Dim& integer) const;
  Dim shift_of(const Dim& integer) const;
};

/// A list of small integers. Each is the bits of its fields minus `zero`, or the entry of `levels` that those
/// bits select.
struct SmallIntegers {
  std::vector<BitField> fields{};
  int zero = 0;
  bool is_signed = false;  ///< whether the one field is a byte in two's complement
  std::vector<int> levels{};

  int bits() const;
};

/// The scales or the offsets of a block: one float times `unit`, times an integer for each group if
/// `multipliers` has fields.
struct BlockFactor {
  int start;
  DType dtype = DType::f16;
  SmallIntegers multipliers{};
  double unit = 1;

  /// A factor with a negative `start` takes no bytes, and is always `unit`.
  bool is_stored() const { return start >= 0; }
};

/// A format that stores each `elements` weights in a block of `bytes` bytes. In a float format, a block is
/// one weight, which is its scale, and has no values.
struct BlockFormat {
  std::string_view name;  ///< ggml's, in lower case: "q4_0"
  std::int64_t elements = 0;
  std::int64_t bytes = 0;
  SmallIntegers values{};
  BlockFactor scale{};
  std::optional<BlockFactor> offset{};
  /// The number of consecutive weights that share a scale and an offset.
  std::int64_t group = elements;

  bool is_quantized() const { return !values.fields.empty(); }
};

/// Returns ggml's formats, except those that need a codebook. As in ggml, "f32", "f16" and "bf16" are among
/// them.
std::span<const BlockFormat> block_formats();

/// Returns the affine format with values of 2, 4 or 8 bits, blocks of a power of two from 8 (or for 2 bits
/// 16) to 256 elements, and factors in f32, f16 or bf16, or null for other arguments. The values are stored
/// unsigned. A weight is `scale * value + offset`, or without an offset `scale * (value - 2^(bits - 1))`. A
/// missing scale is 1. The names have the forms "affine4x32_f16", "affine4x32_f16_f32" and
/// "affine8x256_unit".
const BlockFormat* affine_format(std::int64_t bits, std::int64_t elements, std::optional<DType> scale,
                                 std::optional<DType> offset = {});

/// Returns one of ggml's formats or an affine format, or null.
const BlockFormat* block_format_named(std::string_view name);

}  // namespace ingot::ops
