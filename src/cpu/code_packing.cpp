// Products of floats and quantized weights. The codes are packed into panels, several to a byte where they
// fit, and the register tile decodes them as it reads them. So a product of a few rows, which is as fast as
// memory is, gains all that the weights shrink by.
#include "cpu/algorithm.hpp"
#include "cpu/packing.hpp"
#include "cpu/schedules.hpp"
#include "ops/decode.hpp"
#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "passes/codes.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;
using passes::Coded;
using passes::precomputed;

/// Each `8 / bits` rows of bytes as one, with the first in its low bits.
Term squeezed(Term codes, std::int64_t bits) {
  const std::int64_t axis = codes.rank() - 2;
  const std::int64_t count = 8 / bits;
  if (count == 1) return codes;
  Term bytes;
  for (std::int64_t i = 0; i < count; ++i) {
    const Term rows = bitcast(slice(codes, axis, i, codes.dim(axis) / count, count), DType::u8);
    const Term field = bit_and(rows, scalar_like(rows, (1 << bits) - 1));
    bytes =
        i == 0 ? field : bit_or(bytes, shift_left(field, scalar_of(codes.builder(), i * bits, DType::u8)));
  }
  return precomputed(bitcast(bytes, codes.dtype()));
}

/// Scales are a fifth of 4-bit weights in blocks of 32, so they are stored in half the space if that is
/// exact.
Term shortened(Term row) {
  const Term exact = precomputed(row);
  const Term narrow = precomputed(cast(exact, DType::bf16));
  return *constant_value(precomputed(widened(narrow))) == *constant_value(exact) ? narrow : exact;
}

Term pack_weights(Term y, const Target& target) {
  if (!is_dense_product(y) || y.dtype() != DType::f32 || y.made_by<Contraction>()->column_groups() != 1)
    return {};
  const auto weights = Coded::of(y.operand(1));
  if (!weights || size_of(weights->codes.dtype()) != 1) return {};
  auto [codes, scale, zero, granularity, accumulator] = *weights;
  if (!std::ranges::all_of(y.operand(1).operands(), constant_value)) return {};

  const std::int64_t rows = codes.dim(-2).value();
  const std::int64_t columns = codes.dim(-1).value();
  const bool is_blocked = !weights->is_by_tensor() && granularity.block_size != 0;
  const bool is_by_column = !is_blocked && granularity.axis == codes.rank() - 1;
  if (!weights->is_by_tensor() && !is_by_column && (codes.rank() != 2 || granularity.axis != 0)) return {};
  const std::int64_t block_size =
      weights->is_by_tensor() || is_by_column ? rows : std::max<std::int64_t>(granularity.block_size, 1);
  if (!is_blocked) {
    scale = granularity.spread(scale, codes);
    zero = granularity.spread(zero, codes);
  }

  std::int64_t bits = traits(codes.dtype()).bits;
  // Codes about the middle of their range are signed ones, which need no offsets.
  const double middle = is_signed_integer(codes.dtype()) ? 0 : 1 << (bits - 1);
  const bool is_symmetric = passes::is_all(zero, middle);
  codes = widened(codes);
  if (is_symmetric) codes = bitcast(codes - scalar_like(codes, middle), DType::i8);
  while (rows % (8 / bits) != 0 || block_size % (8 / bits) != 0) bits *= 2;

  const std::int64_t width = choose_algorithm(target, *y.value()->producer(), false).width;
  const auto in_panels = [&](Term parameter) {
    const Shape shape{ceil_divide(rows, block_size), columns};
    const Term matrix = reshape(parameter, {parameter.rank() > 1 ? parameter.dim(-2) : 1,
                                            parameter.rank() > 0 ? parameter.dim(-1) : 1});
    return shortened(pack(broadcast(matrix, shape), width, 1));
  };
  Terms operands{pack(squeezed(precomputed(codes), bits), width, 1), in_panels(scale)};
  if (!is_symmetric) operands.push_back(in_panels(negate(cast(zero, DType::f32) * scale)));
  return with_packed_weights(y, y.operand(0), y.builder().add(Decode(columns, bits, block_size), operands));
}

}  // namespace

void pack_codes(graph::Function& function, const Target& target) {
  passes::rewrite(function, {[&](Term y) { return pack_weights(y, target); }});
}

}  // namespace ingot::cpu
