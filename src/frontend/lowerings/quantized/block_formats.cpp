#include "frontend/lowerings/quantized/block_formats.hpp"

#include <array>

#include "frontend/lowerings/quantized/affine.hpp"

namespace ingot::lowerings {

/// The bytes of all blocks, as [blocks, size]. Each method takes byte offsets within a block, which follow
/// ggml's structs, and returns one row for each block.
struct BlockBytes {
  Term all;

  Term bytes(std::int64_t begin, std::int64_t end) const { return ops::slice(all, 1, begin, end - begin); }
  Term signed_bytes(std::int64_t begin, std::int64_t end) const {
    return ops::cast(bytes(begin, end), DType::i8);
  }
  Term fields(std::int64_t begin, std::int64_t end, int bits, std::int64_t run) const {
    return bit_fields(bytes(begin, end), bits, run);
  }

  Term number(std::int64_t begin, DType dtype = DType::f16) const {
    const DType word = integer_dtype(size_of(dtype), false);
    Term bits = ops::scalar_of(all.builder(), 0, word);
    for (std::int64_t at = begin + size_of(dtype); at-- > begin;)
      bits = bits * 256 + ops::cast(bytes(at, at + 1), word);
    return ops::bitcast(bits, dtype);
  }
};

namespace {

Term real(Term x) { return ops::cast(x, DType::f32); }

/// Splits each block's values into equal sub-blocks, and applies `function` to each with its own parameter.
Term by_sub_blocks(const ops::Function& function, Term values, Term parameters) {
  const Term sub_blocks =
      ops::reshape(real(values), joined(parameters.shape(), {values.dim(1) / parameters.dim(1)}));
  return merge_from(function(sub_blocks, ops::reshape(real(parameters), joined(parameters.shape(), {1}))), 1);
}

Term scaled(Term values, Term scales) { return by_sub_blocks(ops::multiply, values, scales); }

Term affine(Term values, Term scales, Term offsets) {
  return by_sub_blocks(ops::add, scaled(values, scales), offsets);
}

/// Reads Q5's values: 32 high bits, and then 32 low nibbles.
Term five_bits(const BlockBytes& block, std::int64_t begin) {
  return block.fields(begin, begin + 4, 1, 1) * 16 + block.fields(begin + 4, begin + 20, 4, 16);
}

/// Looks up IQ4's sixteen levels.
Term nonlinear(Term values) {
  const Integers levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  const Term table = ops::constant(values.builder(), Tensor::of_integers(DType::f32, {16}, levels));
  return ops::gather(table, ops::cast(values, DType::i32), 0);
}

Term q2_k(const BlockBytes& block) {
  const Term pairs = block.fields(0, 16, 4, 16);
  return affine(block.fields(16, 80, 2, 32), scaled(ops::slice(pairs, 1, 0, 16), block.number(80)),
                ops::negate(scaled(ops::slice(pairs, 1, 16, 16), block.number(82))));
}

Term q3_k(const BlockBytes& block) {
  const Term scales = real(block.fields(104, 108, 2, 4) * 16 + block.fields(96, 104, 4, 8)) - 32;
  const Term values = real(block.fields(0, 32, 1, 32) * 4 + block.fields(32, 96, 2, 32)) - 4;
  return scaled(values, scaled(scales, block.number(108)));
}

/// Eight scales and eight minima of six bits share twelve bytes. The first four of each have a byte, whose
/// top two bits belong to the last four.
Term with_six_bit_parameters(const BlockBytes& block, Term values) {
  const auto parameters = [&](std::int64_t which) {
    const Term own = block.bytes(4 + (4 * which), 8 + (4 * which));
    const Term low = ops::slice(block.fields(12, 16, 4, 4), 1, 4 * which, 4);
    const Term high = ops::shift_right(own, ops::scalar_like(own, 6));
    return scaled(ops::concat({ops::bit_and(own, ops::scalar_like(own, 63)), high * 16 + low}, 1),
                  block.number(2 * which));
  };
  return affine(values, parameters(0), ops::negate(parameters(1)));
}

Term q6_k(const BlockBytes& block) {
  const Term values = real(block.fields(128, 192, 2, 32) * 16 + block.fields(0, 128, 4, 64)) - 32;
  return scaled(values, scaled(block.signed_bytes(192, 208), block.number(208)));
}

Term iq4_xs(const BlockBytes& block) {
  const Term scales = real(block.fields(2, 4, 2, 1) * 16 + block.fields(4, 8, 4, 1)) - 32;
  return scaled(nonlinear(block.fields(8, 136, 4, 16)), scaled(scales, block.number(0)));
}

Term mxfp4(const BlockBytes& block) {
  const Term values = ops::bitcast(ops::cast(block.fields(1, 17, 4, 16), DType::u4), DType::f4e2m1);
  return scaled(values, ops::bitcast(block.bytes(0, 1), DType::f8e8m0));
}

constexpr auto formats = std::to_array<BlockFormat>({
    {"q2_0", 64, 18,
     [](const BlockBytes& b) { return scaled(real(b.fields(2, 18, 2, 1)) - 1, b.number(0)); }},
    {"q1_0", 128, 18,
     [](const BlockBytes& b) { return scaled(real(b.fields(2, 18, 1, 1)) * 2 - 1, b.number(0)); }},
    {"q4_0", 32, 18,
     [](const BlockBytes& b) { return scaled(real(b.fields(2, 18, 4, 16)) - 8, b.number(0)); }},
    {"q4_1", 32, 20,
     [](const BlockBytes& b) { return affine(b.fields(4, 20, 4, 16), b.number(0), b.number(2)); }},
    {"q5_0", 32, 22, [](const BlockBytes& b) { return scaled(real(five_bits(b, 2)) - 16, b.number(0)); }},
    {"q5_1", 32, 24, [](const BlockBytes& b) { return affine(five_bits(b, 4), b.number(0), b.number(2)); }},
    {"q8_0", 32, 34, [](const BlockBytes& b) { return scaled(b.signed_bytes(2, 34), b.number(0)); }},
    {"q8_1", 32, 36, [](const BlockBytes& b) { return scaled(b.signed_bytes(4, 36), b.number(0)); }},
    {"q2_k", 256, 84, q2_k},
    {"q3_k", 256, 110, q3_k},
    {"q4_k", 256, 144,
     [](const BlockBytes& b) { return with_six_bit_parameters(b, b.fields(16, 144, 4, 32)); }},
    {"q5_k", 256, 176,
     [](const BlockBytes& b) {
       return with_six_bit_parameters(b, b.fields(16, 48, 1, 32) * 16 + b.fields(48, 176, 4, 32));
     }},
    {"q6_k", 256, 210, q6_k},
    {"q8_k", 256, 292,
     [](const BlockBytes& b) { return scaled(b.signed_bytes(4, 260), b.number(0, DType::f32)); }},
    {"iq4_nl", 32, 18,
     [](const BlockBytes& b) { return scaled(nonlinear(b.fields(2, 18, 4, 16)), b.number(0)); }},
    {"iq4_xs", 256, 136, iq4_xs},
    {"tq2_0", 256, 66,
     [](const BlockBytes& b) { return scaled(real(b.fields(0, 64, 2, 32)) - 1, b.number(64)); }},
    {"mxfp4", 32, 17, mxfp4},
});

}  // namespace

std::span<const BlockFormat> block_formats() { return formats; }

Term dequantize_blocks(Term bytes, const BlockFormat& format, const Shape& shape) {
  if (shape.empty() || shape.back() % format.elements != 0)
    fail("the rows of the shape {} are not whole blocks of {}", shape, format.elements);
  if (of_rank(bytes, 1).dtype() != DType::u8) fail("it takes bytes, not {}", bytes.type());
  const Dim count = product(shape) / format.elements;
  bytes.builder().require_equal(bytes.dim(0), count * format.bytes, "the bytes do not fit the shape");
  return ops::reshape(format.decode({ops::reshape(bytes, {count, format.bytes})}), shape);
}

}  // namespace ingot::lowerings
