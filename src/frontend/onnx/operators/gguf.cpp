// DequantizePacked: the block formats of GGUF files, bar those that need a codebook.
#include <array>

#include "frontend/onnx/operators/formulas.hpp"
#include "ir/ops/movement/gather.hpp"

namespace ingot::onnx {
namespace {

using namespace formulas;

/// Bytes of the shape [blocks, size]. Each reader gives a row for each block, and takes a range of its bytes.
struct Blocks {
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

Term real(Term x) { return ops::cast(x, DType::f32); }

/// Applies each of a block's `parameters` to an equal share of its values.
Term by_shares(const ops::Function& function, Term values, Term parameters) {
  const Term shares =
      ops::reshape(real(values), joined(parameters.shape(), {values.dim(1) / parameters.dim(1)}));
  return merge_from(function(shares, ops::reshape(real(parameters), joined(parameters.shape(), {1}))), 1);
}

Term scaled(Term values, Term scales) { return by_shares(ops::multiply, values, scales); }

Term affine(Term values, Term scales, Term offsets) {
  return by_shares(ops::add, scaled(values, scales), offsets);
}

Term five_bits(const Blocks& block, std::int64_t begin) {
  return block.fields(begin, begin + 4, 1, 1) * 16 + block.fields(begin + 4, begin + 20, 4, 16);
}

Term nonlinear(Term codes) {
  const Integers levels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  const Term table = ops::constant(codes.builder(), Tensor::of_integers(DType::f32, {16}, levels));
  return ops::gather(table, ops::cast(codes, DType::i32), 0);
}

Term q2_k(const Blocks& block) {
  const Term pairs = block.fields(0, 16, 4, 16);
  return affine(block.fields(16, 80, 2, 32), scaled(ops::slice(pairs, 1, 0, 16), block.number(80)),
                ops::negate(scaled(ops::slice(pairs, 1, 16, 16), block.number(82))));
}

Term q3_k(const Blocks& block) {
  const Term scales = real(block.fields(104, 108, 2, 4) * 16 + block.fields(96, 104, 4, 8)) - 32;
  const Term codes = real(block.fields(0, 32, 1, 32) * 4 + block.fields(32, 96, 2, 32)) - 4;
  return scaled(codes, scaled(scales, block.number(108)));
}

/// Eight scales and eight minima of six bits share twelve bytes. The first four of each have a byte, whose
/// top two bits belong to the last four.
Term with_six_bit_parameters(const Blocks& block, Term codes) {
  const auto parameters = [&](std::int64_t which) {
    const Term own = block.bytes(4 + (4 * which), 8 + (4 * which));
    const Term low = ops::slice(block.fields(12, 16, 4, 4), 1, 4 * which, 4);
    const Term high = ops::shift_right(own, ops::scalar_like(own, 6));
    return scaled(ops::concat({ops::bit_and(own, ops::scalar_like(own, 63)), high * 16 + low}, 1),
                  block.number(2 * which));
  };
  return affine(codes, parameters(0), ops::negate(parameters(1)));
}

Term q6_k(const Blocks& block) {
  const Term codes = real(block.fields(128, 192, 2, 32) * 16 + block.fields(0, 128, 4, 64)) - 32;
  return scaled(codes, scaled(block.signed_bytes(192, 208), block.number(208)));
}

Term iq4_xs(const Blocks& block) {
  const Term scales = real(block.fields(2, 4, 2, 1) * 16 + block.fields(4, 8, 4, 1)) - 32;
  return scaled(nonlinear(block.fields(8, 136, 4, 16)), scaled(scales, block.number(0)));
}

Term mxfp4(const Blocks& block) {
  const Term codes = block.fields(1, 17, 4, 16);
  const Term values = ops::bitcast(ops::cast(codes, DType::u4), DType::f4e2m1);
  return scaled(values, ops::bitcast(block.bytes(0, 1), DType::f8e8m0));
}

struct Format {
  std::string_view name;
  std::int64_t elements;
  std::int64_t bytes;
  Term (*decode)(const Blocks& block);
};

constexpr auto formats = std::to_array<Format>({
    {"gguf:q2_0", 64, 18,
     [](const Blocks& b) { return scaled(real(b.fields(2, 18, 2, 1)) - 1, b.number(0)); }},
    {"gguf:q1_0", 128, 18,
     [](const Blocks& b) { return scaled(real(b.fields(2, 18, 1, 1)) * 2 - 1, b.number(0)); }},
    {"gguf:q4_0", 32, 18,
     [](const Blocks& b) { return scaled(real(b.fields(2, 18, 4, 16)) - 8, b.number(0)); }},
    {"gguf:q4_1", 32, 20,
     [](const Blocks& b) { return affine(b.fields(4, 20, 4, 16), b.number(0), b.number(2)); }},
    {"gguf:q5_0", 32, 22, [](const Blocks& b) { return scaled(real(five_bits(b, 2)) - 16, b.number(0)); }},
    {"gguf:q5_1", 32, 24, [](const Blocks& b) { return affine(five_bits(b, 4), b.number(0), b.number(2)); }},
    {"gguf:q8_0", 32, 34, [](const Blocks& b) { return scaled(b.signed_bytes(2, 34), b.number(0)); }},
    {"gguf:q8_1", 32, 36, [](const Blocks& b) { return scaled(b.signed_bytes(4, 36), b.number(0)); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144,
     [](const Blocks& b) { return with_six_bit_parameters(b, b.fields(16, 144, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](const Blocks& b) {
       return with_six_bit_parameters(b, b.fields(16, 48, 1, 32) * 16 + b.fields(48, 176, 4, 32));
     }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292,
     [](const Blocks& b) { return scaled(b.signed_bytes(4, 260), b.number(0, DType::f32)); }},
    {"gguf:iq4_nl", 32, 18,
     [](const Blocks& b) { return scaled(nonlinear(b.fields(2, 18, 4, 16)), b.number(0)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq2_0", 256, 66,
     [](const Blocks& b) { return scaled(real(b.fields(0, 64, 2, 32)) - 1, b.number(64)); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
});

Term dequantize_packed(Node& node) {
  if (!node.has("format")) fail("its attribute format is missing");
  const std::string_view name =
      node.choice("format", mapped(formats, [](const Format& format) { return format.name; }));
  const Format& format = *std::ranges::find(formats, name, &Format::name);
  const Shape shape = to_shape(node.integers("shape"));
  if (shape.empty() || shape.back() % format.elements != 0)
    fail("the rows of the shape {} are not whole blocks of {}", shape, format.elements);
  const Term bytes = of_rank(node[0], 1);
  if (bytes.dtype() != DType::u8) fail("it takes bytes, not {}", bytes.type());
  const Dim count = product(shape) / format.elements;
  node.builder().require_equal(bytes.dim(0), count * format.bytes, "the bytes do not fit the shape");
  const Term values = format.decode({ops::reshape(bytes, {count, format.bytes})});
  return ops::cast(ops::reshape(values, shape), dtype_attribute(node, "output_dtype").value_or(DType::f32));
}

}  // namespace

Operators gguf_operators() { return {{"DequantizePacked", 29, dequantize_packed}}; }

}  // namespace ingot::onnx
