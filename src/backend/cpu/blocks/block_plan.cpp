#include "backend/cpu/blocks/block_plan.hpp"

#include <array>
#include <bit>

#include "ir/ops/blocks/activation_blocks.hpp"

namespace ingot::cpu {
namespace {

/// The register tiles for one kind of arithmetic.
struct BlockTiles {
  /// The vectors of a tile for one row that reads more panels at once, or 0. The hardware prefetcher follows
  /// each panel separately, so more of them keep more cache misses in flight.
  int wide;
  BlockTileShape single;
  BlockTileShape few;
  BlockTileShape many;
};

/// An integer tile has two sets of accumulators: the sums of a span, and their scaled totals. Loads of 64
/// bytes are slower than dots, so AVX-512's tiles are nearly square.
struct BlockTilesOfTarget {
  int lanes;
  int registers;
  BlockTiles integers;
  BlockTiles decoded_floats;
  BlockTiles stored_floats;
};

/// A target takes the first entry that has its lanes and at most its registers.
constexpr auto block_tiles = std::to_array<BlockTilesOfTarget>({
    {16, 32, {8, {1, 1}, {8, 2}, {4, 3}}, {0, {1, 4}, {8, 2}, {8, 3}}, {8, {1, 2}, {8, 2}, {8, 3}}},
    {8, 16, {0, {1, 2}, {4, 2}, {4, 2}}, {0, {1, 4}, {4, 2}, {6, 2}}, {8, {1, 2}, {4, 2}, {6, 2}}},
    {4, 32, {0, {1, 4}, {4, 2}, {3, 4}}, {0, {1, 4}, {4, 2}, {4, 4}}, {0, {1, 4}, {4, 4}, {6, 4}}},
    {4, 16, {0, {1, 4}, {2, 4}, {2, 4}}, {0, {1, 4}, {2, 4}, {2, 4}}, {0, {1, 4}, {2, 4}, {2, 4}}},
    {1, 16, {0, {1, 2}, {2, 2}, {2, 2}}, {0, {1, 2}, {4, 2}, {4, 2}}, {0, {1, 2}, {4, 2}, {4, 2}}},
});

std::vector<BlockVariant> variants_of(const BlockPlan& plan) {
  const auto& entry = *std::ranges::find_if(block_tiles, [&](const BlockTilesOfTarget& tiles) {
    return tiles.lanes == plan.lanes && tiles.registers <= plan.registers;
  });
  const BlockTiles& floats = plan.format.is_quantized() ? entry.decoded_floats : entry.stored_floats;
  const auto& [wide, single, few, many] = plan.on_integers() ? entry.integers : floats;
  std::vector<BlockVariant> variants;
  // Packed multipliers take so much code that more copies of it would overflow the micro-op cache.
  if (const int vectors = plan.format.group < plan.format.elements ? wide / 2 : wide; vectors > 0)
    variants.push_back({{1, vectors}, 1, std::int64_t{2} * vectors * plan.lanes});
  return joined(variants, {{single, 1}, {few, 2 * few.rows}, {.tile = many, .decodes_first = true}});
}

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
      registers(target.vector_registers),
      has_fused_multiply_add(target.has_fused_multiply_add),
      multiplies_by_lane(target.multiplies_by_lane) {
  if (format.is_quantized()) {
    std::tie(zero, greatest) = unsigned_range(format.values);
    span = on_integers ? std::min(format.group, ops::activation_block) : ops::values_per_word;
  }
  if (on_integers) arithmetic = integer_arithmetic(target, zero, greatest);

  variants = variants_of(*this);

  // A slice has whole blocks, both of the weights and of the activations.
  const std::int64_t unit = std::max(format.elements, on_integers ? ops::activation_block : 1);
  const std::int64_t unit_bytes = unit / span * items() * tall_tile().vectors * lanes * size_of(DType::f32);
  const std::int64_t room = std::min<std::int64_t>(24 << 10, target.level2_bytes / 8);
  const std::int64_t wanted = std::clamp<std::int64_t>(room / unit_bytes, 1, 768 / unit);
  slice_blocks = even_length(ceil_divide(depth, unit).value(), wanted) * unit / format.elements;

  // Each task decodes the weights again, so it needs enough rows to repay that even if they leave the cache.
  const std::int64_t row_bytes = on_integers ? (depth * planes()) + (depth / 3) : depth * size_of(DType::f32);
  const std::int64_t least_rows = target.is_microcontroller() ? 4 : 96;
  const std::int64_t rows = std::clamp<std::int64_t>(target.level2_bytes / 2 / row_bytes, least_rows, 256);
  band_rows = round_up(rows, tall_tile().rows).value();
}

int BlockPlan::totals_in_registers(const BlockVariant& variant) const {
  const auto [rows, vectors] = variant.tile;
  if (!on_integers() || rows == 1) return rows * vectors;
  const int activations = multiplies_by_lane ? 2 * rows : 1;
  // Decoding needs registers for its masks, and for the words that it has half used.
  const int temporaries = variant.decodes_first ? 2 : 5;
  return std::clamp(registers - (rows * vectors) - vectors - activations - temporaries, 0, rows * vectors);
}

kernel::Val load_vector(kernel::Builder& code, const BlockPlan& plan, kernel::Val pointer,
                        const Dim& offset) {
  kernel::Val vector;
  code.lanes(plan.lanes, [&](const Dim& lane) { vector = code.load(pointer, offset + lane); });
  return vector;
}

void store_vector(kernel::Builder& code, const BlockPlan& plan, kernel::Val pointer, const Dim& offset,
                  kernel::Val vector) {
  code.lanes(plan.lanes, [&](const Dim& lane) { code.store(pointer, offset + lane, vector); });
}

// NEON would need more registers for the addends than it has to spare.
bool BlockPlan::scales_magic() const {
  const ops::BlockFactor& scale = format.scale;
  if (!has_fused_multiply_add || multiplies_by_lane || lanes == 1 || format.offset || zero == 0) return false;
  if (!scale.is_stored()) return true;
  if (!scale.multipliers.fields.empty() || (scale.dtype != DType::f16 && scale.dtype != DType::bf16))
    return false;
  const int most_bits = traits(DType::f32).fraction_bits + 1;
  const int origin_bits = most_bits - magic_place() - std::countr_zero(static_cast<unsigned>(zero));
  return origin_bits + traits(scale.dtype).fraction_bits + 1 <= most_bits;
}

}  // namespace ingot::cpu
