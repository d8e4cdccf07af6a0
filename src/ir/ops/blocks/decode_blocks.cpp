#include "ir/ops/blocks/decode_blocks.hpp"

#include "ir/ops/blocks/block_reader.hpp"

namespace ingot::ops {

Shape DecodeBlocks::leading_dims(const Inference& operands, std::size_t operand) const {
  operands.expect(block_format_named(format_name) != nullptr,
                  fmt::format("there is no block format {}", quote(format_name)));
  operands.expect(std::min(rows, depth) >= 0 && std::max(rows, depth) <= dim_range.high,
                  "the matrix has a negative or an excessive size");
  Shape matrix = to_shape(packed_shape(format(), rows, depth));
  if (!is_packed) matrix = {rows, matrix[1], format().bytes};
  const Shape& shape = operands[operand].shape;
  const std::size_t leading = shape.size() - std::min(shape.size(), matrix.size());
  operands.expect(operands[operand].dtype == DType::u8 && part(shape, leading, shape.size()) == matrix,
                  fmt::format("{} rows of {} weights in {} take u8 whose last dims are {}", rows, depth,
                              format_name, matrix));
  return part(shape, 0, leading);
}

Types DecodeBlocks::infer(Inference& operands) const {
  operands.expect_operands(1);
  const Shape leading = leading_dims(operands, 0);
  if (filter.empty()) return {{DType::f32, joined(leading, {rows, depth})}};
  operands.expect(std::ranges::min(filter) > 0 && product(to_shape(filter)) == depth,
                  "the filter's axes do not make up the depth");
  return {{DType::f32, joined(joined(leading, to_shape(filter)), {rows})}};
}

Val DecodeBlocks::element(kernel::Builder& code, const Index& index, const Types& /*operands*/,
                          Read read) const {
  const BlockFormat& stored = format();
  const std::int64_t interleaved = is_packed ? panel_rows : 1;
  const std::size_t leading = index.size() - 1 - std::max<std::size_t>(filter.size(), 1);
  const Dim& row = filter.empty() ? index[leading] : index.back();
  const Dim position =
      filter.empty() ? index.back() : flatten(part(index, leading, index.size() - 1), to_shape(filter));
  const Index block = joined(part(index, 0, leading), {row / interleaved, position / stored.elements});
  const BlockReader reader(
      code, stored, [&](const Dim& start, std::int64_t size, const Dim& within, int count) {
        const Dim first = start * interleaved + row % interleaved * size + within;
        const auto byte = [&](int i) { return convert(read(0, joined(block, {first + i})), DType::u32); };
        Val bits = byte(0);
        for (int i = 1; i < count; ++i) bits = bits | (byte(i) << (8 * i));
        return bits;
      });
  return reader.weight(position % stored.elements, is_packed);
}

Term decode_blocks(Term panels, const BlockFormat& format, std::int64_t rows, std::int64_t depth) {
  return panels.builder().add(DecodeBlocks(format.name, rows, depth), {panels});
}

}  // namespace ingot::ops
