#include "ir/ops/blocks/block_packing.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace ingot::ops {
namespace {

/// Moves the values of a word, which are stored one after the other, so that value `i` is in byte `i % 4`.
class WordSpreader {
 public:
  explicit WordSpreader(int bits) {
    const int per_byte = 8 / bits;
    const auto position = [&](int i) { return (i % values_per_word * 8) + (i / values_per_word * bits); };
    for (int byte = 0; byte < values_per_word; ++byte) shifts_[byte] = position(byte * per_byte);
    for (std::uint32_t byte = 0; byte < spread_.size(); ++byte) {
      for (int i = 0; i < per_byte; ++i)
        spread_[byte] |= ((byte >> (i * bits)) & ((1U << bits) - 1)) << position(i);
    }
  }

  std::uint32_t operator()(std::uint32_t word) const {
    std::uint32_t result = 0;
    for (int byte = 0; byte < values_per_word; ++byte)
      result |= spread_[(word >> (8 * byte)) & 0xff] << shifts_[byte];
    return result;
  }

 private:
  std::array<std::uint32_t, 256> spread_{};
  std::array<int, values_per_word> shifts_{};
};

PackingUnit unit_at(const BlockFormat& format, std::int64_t start) {
  if (start == format.scale.start) return {start, size_of(format.scale.dtype)};
  if (format.offset && start == format.offset->start) return {start, size_of(format.offset->dtype)};
  for (const BitField& field : format.values.fields) {
    if (start < field.start || start >= field.start + (format.elements * field.bits / 8)) continue;
    const bool is_spread = field.bits < 8 && field.run < values_per_word;
    return {start, values_per_word, is_spread ? field.bits : 0};
  }
  return {start};
}

/// Copies one unit of each of `blocks` consecutive blocks of a row.
template <class Word, class Convert = std::identity>
void copy_units(const std::byte* from, std::byte* to, std::int64_t blocks, std::int64_t block_bytes,
                const Convert& convert = {}) {
  for (; blocks > 0; --blocks, from += block_bytes, to += panel_rows * block_bytes) {
    Word word;
    std::memcpy(&word, from, sizeof word);
    word = convert(word);
    std::memcpy(to, &word, sizeof word);
  }
}

void copy_units(const PackingUnit& unit, const std::byte* from, std::byte* to, std::int64_t blocks,
                std::int64_t block_bytes) {
  static const std::array spreaders{WordSpreader(1), WordSpreader(2), WordSpreader(4)};
  if (unit.spread_bits != 0)
    return copy_units<std::uint32_t>(from, to, blocks, block_bytes, spreaders.at(unit.spread_bits / 2));
  if (unit.size == 4) return copy_units<std::uint32_t>(from, to, blocks, block_bytes);
  if (unit.size == 2) return copy_units<std::uint16_t>(from, to, blocks, block_bytes);
  copy_units<std::uint8_t>(from, to, blocks, block_bytes);
}

/// Returns `count` rows of a matrix, from row `first`, in dense memory.
Tensor dense_rows(const Tensor& matrix, std::int64_t first, std::int64_t count) {
  return matrix.view({count, matrix.shape()[1]}, matrix.strides(), first * matrix.strides()[0]).dense();
}

/// Writes the values of each block of `stored`, which must be zeros, from dense rows of one byte a value.
template <int Bits>
void store_values(const BlockFormat& format, const Tensor& values, std::byte* stored) {
  constexpr int per_byte = 8 / Bits;
  const std::int64_t depth = values.shape()[1];
  for (std::int64_t row = 0; row < values.shape()[0]; ++row) {
    for (std::int64_t first = 0; first < depth; first += format.elements, stored += format.bytes) {
      const std::byte* const from = values.data() + (row * depth) + first;
      const auto count = static_cast<std::size_t>(std::min(format.elements, depth - first));
      for (std::size_t i = 0; i < count; ++i) stored[i / per_byte] |= from[i] << (i % per_byte * Bits);
    }
  }
}

void store_factors(const BlockFormat& format, const BlockFactor& factor, const Tensor& factors,
                   std::byte* stored) {
  const std::int64_t size = size_of(factor.dtype);
  for (std::int64_t block = 0, count = factors.elements(); block < count; ++block)
    std::memcpy(stored + (block * format.bytes) + factor.start, factors.data() + (block * size), size);
}

}  // namespace

std::vector<PackingUnit> packing_units(const BlockFormat& format) {
  std::vector<PackingUnit> units;
  for (std::int64_t start = 0; start < format.bytes; start += units.back().size)
    units.push_back(unit_at(format, start));
  return units;
}

Integers packed_shape(const BlockFormat& format, std::int64_t rows, std::int64_t depth) {
  return {ceil_divide(rows, panel_rows).value(), ceil_divide(depth, format.elements).value(),
          panel_rows * format.bytes};
}

void pack_rows(const BlockFormat& format, std::int64_t depth, std::span<const std::byte> rows,
               std::span<std::byte> panels) {
  const std::int64_t blocks = ceil_divide(depth, format.elements).value();
  const std::int64_t row_bytes = blocks * format.bytes;
  if (row_bytes == 0) return;
  const std::int64_t count = std::ssize(rows) / row_bytes;
  invariant(
      count * row_bytes == std::ssize(rows) && round_up(count, panel_rows) * row_bytes == std::ssize(panels),
      "the rows to pack do not fit their panels");
  std::ranges::fill(panels.subspan(count / panel_rows * panel_rows * row_bytes), std::byte{0});

  const std::vector<PackingUnit> units = packing_units(format);
  // A stretch of a panel stays in the first-level cache while all its rows are written.
  constexpr std::int64_t stretch_bytes = 24 * 1024;
  const std::int64_t stretch = stretch_bytes / (panel_rows * format.bytes);
  for (std::int64_t top = 0; top < count; top += panel_rows) {
    for (std::int64_t block = 0; block < blocks; block += stretch) {
      std::byte* const to = panels.data() + (top * row_bytes) + (block * panel_rows * format.bytes);
      for (std::int64_t row = 0; row < std::min(panel_rows, count - top); ++row) {
        const std::byte* const from = rows.data() + ((top + row) * row_bytes) + (block * format.bytes);
        for (const PackingUnit& unit : units) {
          copy_units(unit, from + unit.start, to + (unit.start * panel_rows) + (row * unit.size),
                     std::min(stretch, blocks - block), format.bytes);
        }
      }
    }
  }
}

Tensor pack_affine(const BlockFormat& format, const Tensor& values, const Tensor& scales,
                   const Tensor& offsets) {
  const std::int64_t rows = values.shape().at(0);
  const std::int64_t depth = values.shape().at(1);
  const Integers shape = packed_shape(format, rows, depth);
  const auto fits = [&](const BlockFactor& factor, const Tensor& factors) {
    return factors.dtype() == factor.dtype && factors.shape() == Integers{rows, shape[1]};
  };
  invariant(size_of(values.dtype()) == 1 && (!format.scale.is_stored() || fits(format.scale, scales)) &&
                (!format.offset || fits(*format.offset, offsets)),
            "the parts of a matrix do not fit its affine format");
  const int bits = format.values.bits();
  const auto store = bits == 2 ? store_values<2> : bits == 4 ? store_values<4> : store_values<8>;
  const std::int64_t row_bytes = shape[1] * format.bytes;
  return Tensor::create(DType::u8, shape, [&](std::span<std::byte> panels) {
    // With this many rows at once, a transposed view is read in whole cache lines.
    constexpr std::int64_t band = 4 * panel_rows;
    for (std::int64_t top = 0; top < rows; top += band) {
      const std::int64_t count = std::min(band, rows - top);
      std::vector<std::byte> stored(count * row_bytes);
      store(format, dense_rows(values, top, count), stored.data());
      if (format.scale.is_stored())
        store_factors(format, format.scale, dense_rows(scales, top, count), stored.data());
      if (format.offset)
        store_factors(format, *format.offset, dense_rows(offsets, top, count), stored.data());
      pack_rows(format, depth, stored,
                panels.subspan(top * row_bytes, round_up(count, panel_rows).value() * row_bytes));
    }
  });
}

}  // namespace ingot::ops
