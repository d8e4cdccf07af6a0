#include "backend/cpu/blocks/block_plan.hpp"

#include <array>
#include <bit>

#include "ir/ops/blocks/activation_blocks.hpp"

namespace ingot::cpu {
namespace {

/// The tiles for one row, a few rows and many. An integer tile has two sets of accumulators: the sums of a
/// span, and their scaled totals.
struct BlockTileShapes {
  int lanes;
  int registers;
  std::array<BlockTileShape, 3> integers;
  std::array<BlockTileShape, 3> floats;
};

/// A target takes the first entry that has its lanes and at most its registers.
constexpr auto block_tile_shapes = std::to_array<BlockTileShapes>({
    {16, 32, {{{1, 1}, {8, 1}, {6, 2}}}, {{{1, 4}, {8, 2}, {12, 2}}}},
    {8, 16, {{{1, 2}, {4, 2}, {4, 2}}}, {{{1, 4}, {4, 2}, {6, 2}}}},
    {4, 32, {{{1, 4}, {4, 4}, {4, 4}}}, {{{1, 4}, {4, 4}, {6, 4}}}},
    {4, 16, {{{1, 4}, {2, 4}, {2, 4}}}, {{{1, 4}, {2, 4}, {2, 4}}}},
    {1, 16, {{{1, 2}, {2, 2}, {2, 2}}}, {{{1, 2}, {4, 2}, {4, 2}}}},
});

/// Returns the zero point and the greatest of the unsigned values. The zero point is a power of two, so its
/// product with a scale is exact.
std::pair<int, int> unsigned_range(const ops::SmallIntegers& values) {
  if (values.levels.empty()) return {values.is_signed ? 128 : values.zero, (1 << values.bits()) - 1};
  const auto [least, greatest] = std::ranges::minmax(values.levels);
  const auto zero = static_cast<int>(std::bit_ceil<unsigned>(-least));
  return {zero, zero + greatest};
}

BlockArithmetic integer_arithmetic(const Target& target, int zero, int greatest) {
  const bool fits_signed = greatest <= 127;
  if (has_dot(target, DType::i8, DType::i8) && (fits_signed || zero == 128))
    return BlockArithmetic::signed_bytes;
  if (has_dot(target, DType::u8, DType::i8)) return BlockArithmetic::unsigned_bytes;
  if (target.architecture == Architecture::x86_64 && fits_signed) return BlockArithmetic::byte_pairs;
  return BlockArithmetic::halves;
}

/// Returns a length near `wanted` for the pieces of `total`, which divides it if possible.
std::int64_t even_length(std::int64_t total, std::int64_t wanted) {
  const std::int64_t fewest = std::max<std::int64_t>(ceil_divide(total * 4, wanted * 5).value(), 1);
  for (std::int64_t pieces = fewest; pieces <= 2 * fewest; ++pieces) {
    if (total % pieces == 0) return total / pieces;
  }
  return ceil_divide(total, fewest).value();
}

}  // namespace

BlockPlan::BlockPlan(const ops::DecodeBlocks& matrix, bool on_integers, const Target& target)
    : format(matrix.format()),
      columns(matrix.rows),
      depth(matrix.depth),
      blocks(ceil_divide(depth, format.elements).value()),
      lanes(target.lanes(DType::f32)),
      has_fused_multiply_add(target.has_fused_multiply_add) {
  if (format.is_quantized()) {
    std::tie(zero, greatest) = unsigned_range(format.values);
    span = on_integers ? std::min(format.group, ops::activation_block) : ops::values_per_word;
  }
  if (on_integers) arithmetic = integer_arithmetic(target, zero, greatest);

  const auto& shapes = *std::ranges::find_if(block_tile_shapes, [&](const BlockTileShapes& entry) {
    return entry.lanes == lanes && entry.registers <= target.vector_registers;
  });
  const auto& tiles = on_integers ? shapes.integers : shapes.floats;
  std::tie(single, few, many) = std::tie(tiles[0], tiles[1], tiles[2]);
  // Floats come from memory too slowly to need four chains of multiply-adds.
  if (!format.is_quantized()) single.vectors = few.vectors;

  // A slice has whole blocks, both of the weights and of the activations.
  const std::int64_t unit = std::max(format.elements, on_integers ? ops::activation_block : 1);
  const std::int64_t unit_bytes = unit / span * items() * many.vectors * lanes * size_of(DType::f32);
  const std::int64_t room = std::min<std::int64_t>(20 << 10, target.level2_bytes / 8);
  const std::int64_t wanted = std::clamp<std::int64_t>(room / unit_bytes, 1, 768 / unit);
  slice_blocks = even_length(ceil_divide(depth, unit).value(), wanted) * unit / format.elements;

  // Each task decodes the weights again, so it needs enough rows to repay that even if they leave the cache.
  const std::int64_t row_bytes = on_integers ? (depth * planes()) + (depth / 3) : depth * size_of(DType::f32);
  const std::int64_t least_rows = target.is_microcontroller() ? 4 : 96;
  const std::int64_t rows = std::clamp<std::int64_t>(target.level2_bytes / 2 / row_bytes, least_rows, 256);
  most_rows = round_up(rows, many.rows).value();
}

}  // namespace ingot::cpu
