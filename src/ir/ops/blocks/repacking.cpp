#include "ir/ops/blocks/repacking.hpp"

#include "ir/ops/blocks/block_packing.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

/// Returns the position of each field in a byte, as a vector.
Term field_positions(graph::Builder& builder, int bits) {
  const Integers starts = mapped(count_from(0, 8 / bits), [&](std::int64_t field) { return field * bits; });
  return constant(builder, Tensor::of_integers(DType::u8, {8 / bits}, starts));
}

/// Moves value `i` of each word, which is the last axis, to byte `i % 4`.
Term spread_over_words(Term words, int bits) {
  const std::int64_t axis = words.rank() - 1;
  const Term values =
      reshape(bit_fields(words, bits), joined(part(words.shape(), 0, axis), {8 / bits, values_per_word}));
  const Term positions = reshape(field_positions(words.builder(), bits), {8 / bits, 1});
  return reshape(reduce(summing, shift_left(values, positions), {axis}), words.shape());
}

Tensor packed_constant(const Tensor& stored, const BlockFormat& format, const Integers& shape) {
  const Tensor dense = stored.dense();
  const std::int64_t depth = shape.end()[-2] * format.elements;
  const std::int64_t row_bytes = shape.end()[-2] * format.bytes;
  const std::int64_t from = stored.shape().end()[-3] * row_bytes;
  const std::int64_t to = shape.end()[-3] * panel_rows * row_bytes;
  return Tensor::create(DType::u8, shape, [&](std::span<std::byte> panels) {
    for (std::int64_t matrix = 0; matrix * from < dense.bytes(); ++matrix)
      pack_rows(format, depth, std::span(dense.data() + (matrix * from), from),
                panels.subspan(matrix * to, to));
  });
}

}  // namespace

Term bit_fields(Term bytes, int bits) {
  const Term shifted =
      shift_right(reshape(bytes, joined(bytes.shape(), {1})), field_positions(bytes.builder(), bits));
  return bit_and(shifted, scalar_like(bytes, (1 << bits) - 1));
}

Term pack_blocks(Term stored, const BlockFormat& format) {
  const std::int64_t axis = stored.rank() - 3;
  const Dim panels = ceil_divide(stored.dim(axis), panel_rows);
  const Shape blocks = joined(part(stored.shape(), 0, axis), {panels, stored.dim(-2)});
  if (const Tensor* value = constant_value(stored)) {
    const Integers shape = to_integers(joined(blocks, {panel_rows * format.bytes})).value();
    return constant(stored.builder(), packed_constant(*value, format, shape));
  }

  // Each run of like units is one transpose, from [panels, rows, blocks, units, bytes].
  const Term rows = reshape_axis(placed(stored, axis, 0, panels * panel_rows), axis, {panels, panel_rows});
  const std::vector<PackingUnit> units = packing_units(format);
  Terms runs;
  for (auto first = units.begin(); first != units.end();) {
    const auto end = std::find_if(first, units.end(), [&](const PackingUnit& unit) {
      return unit.size != first->size || unit.spread_bits != first->spread_bits;
    });
    const std::int64_t bytes = (end - first) * first->size;
    Term run = reshape_axis(slice(rows, axis + 3, first->start, bytes), axis + 3, {end - first, first->size});
    if (first->spread_bits != 0) run = spread_over_words(run, first->spread_bits);
    runs.push_back(reshape(move_axis(run, axis + 1, axis + 3), joined(blocks, {panel_rows * bytes})));
    first = end;
  }
  return concat(runs, axis + 2);
}

}  // namespace ingot::ops
