#include "ir/ops/contraction/decode.hpp"

#include "ir/kernel/builder.hpp"

namespace ingot::ops {

Types Decode::infer(Inference& operands) const {
  const bool has_offsets = operands.operands().size() == 3;
  operands.expect_operands(has_offsets ? 3 : 2);
  operands.expect(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8");
  const auto packed = to_integers(operands[0].shape).value_or(Integers());
  operands.expect(
      (operands[0].dtype == DType::i8 || operands[0].dtype == DType::u8) && packed.size() >= 3 &&
          packed.back() > 0 && columns > 0 && packed.front() == ceil_divide(Dim(columns), packed.back()),
      "the first operand must be i8 or u8 [panels, ..., rows, width], with panels for all columns");
  Shape shape = part(operands[0].shape, 1, packed.size());
  shape.back() = columns;
  Dim& rows = shape.end()[-2];
  rows = rows * values_per_byte();
  operands.expect(block_size > 0 && block_size % values_per_byte() == 0, "a block must fill whole bytes");
  for (std::size_t i = 1; i < operands.operands().size(); ++i) {
    operands.expect(
        arithmetic_dtype(operands[i].dtype) == DType::f32 &&
            operands[i].shape == Shape{packed.front(), ceil_divide(rows, block_size), packed.back()},
        "the scales and offsets must be floats [panels, blocks, width] of at most 32 bits");
  }
  return {{DType::f32, shape}};
}

Val Decode::element(kernel::Builder& code, const Index& index, const Types& operands, Read read) const {
  const Dim& width = operands[0].shape.back();
  const Dim& row = index.end()[-2];
  Index byte_index = joined({index.back() / width}, index);
  byte_index.back() = index.back() % width;
  byte_index.end()[-2] = row / values_per_byte();
  const Index block{byte_index.front(), byte_index.end()[-2] / (block_size / values_per_byte()),
                    byte_index.back()};

  const Val byte = convert(read(0, byte_index), DType::i32);
  const Dim position = row % values_per_byte();
  const Val shift = convert(code.value(position * bits), DType::i32);
  Val quantized = byte >> shift;
  if (position != values_per_byte() - 1)
    quantized = operands[0].dtype == DType::i8 ? byte << (32 - bits - shift) >> (32 - bits)
                                               : quantized & ((1 << bits) - 1);
  const Val steps = convert(quantized, DType::f32);
  return operands.size() == 3 ? multiply_add(steps, read(1, block), read(2, block)) : steps * read(1, block);
}

}  // namespace ingot::ops
