// Weight-only quantization: packs quantized weights into panels, several values per byte where they fit. The
// register tile dequantizes them as it reads them, so a memory-bound product of few rows speeds up as much as
// the weights shrink.
//
//   matmul(x, dequantize(q, scale, zero))   =>   matmul(x, decode(packed q, scale, -zero * scale))
#include "backend/cpu/algorithm.hpp"
#include "backend/cpu/passes/packing.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "ir/ops/contraction/decode.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/quantize/dequantized.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;
using passes::precomputed;
using passes::QuantizedValue;

/// Packs each `8 / bits` rows of quantized values into one row of bytes, with the first row in the low bits.
/// `origin` is subtracted from each value.
Tensor bit_packed(const Tensor& integers, int bits, int origin, DType dtype) {
  const Tensor dense = integers.dense();
  const std::int64_t columns = integers.shape().back();
  const int count = 8 / bits;
  const int unused_bits = is_signed_integer(integers.dtype()) ? 8 - traits(integers.dtype()).bits : 0;
  Integers shape = integers.shape();
  shape.end()[-2] /= count;
  return Tensor::create(dtype, shape, [&](std::span<std::byte> bytes) {
    std::ranges::fill(bytes, std::byte{0});
    for (std::int64_t row = 0; row < integers.elements() / columns; ++row) {
      const std::byte* __restrict const from = dense.data() + (row * columns);
      std::byte* __restrict const to = bytes.data() + (row / count * columns);
      for (std::int64_t i = 0; i < columns; ++i) {
        const int integer = (static_cast<std::int8_t>(from[i] << unused_bits) >> unused_bits) - origin;
        to[i] |= static_cast<std::byte>((integer & ((1 << bits) - 1)) << (row % count * bits));
      }
    }
  });
}

/// Stores scales or offsets as bf16 if that is exact. In f32, scales are a fifth of the size of 4-bit weights
/// in blocks of 32.
Term in_bf16_if_exact(Term row) {
  const Term exact = precomputed(row);
  const Term narrow = precomputed(cast(exact, DType::bf16));
  return *constant_value(precomputed(widened(narrow))) == *constant_value(exact) ? narrow : exact;
}

Term pack_weights(Term y, const Target& target) {
  if (!is_dense_product(y) || y.dtype() != DType::f32 || y.made_by<Contraction>()->column_groups() != 1)
    return {};
  const auto weights = QuantizedValue::of(y.operand(1));
  if (!weights || size_of(weights->integers.dtype()) != 1) return {};
  auto [integers, scale, zero, granularity, accumulator] = *weights;
  if (!std::ranges::all_of(y.operand(1).operands(), constant_value)) return {};

  const std::int64_t rows = integers.dim(-2).value();
  const std::int64_t columns = integers.dim(-1).value();
  const bool is_blocked = !weights->is_by_tensor() && granularity.block_size != 0;
  const bool is_by_column = !is_blocked && granularity.axis == integers.rank() - 1;
  if (!weights->is_by_tensor() && !is_by_column && (integers.rank() != 2 || granularity.axis != 0)) return {};
  const std::int64_t block_size =
      weights->is_by_tensor() || is_by_column ? rows : std::max<std::int64_t>(granularity.block_size, 1);
  if (!is_blocked) {
    scale = granularity.spread(scale, integers);
    zero = granularity.spread(zero, integers);
  }

  int bits = traits(integers.dtype()).bits;
  // Values whose zero point is the middle of their range are stored as signed, and need no offsets.
  const int middle = is_signed_integer(integers.dtype()) ? 0 : 1 << (bits - 1);
  const bool is_symmetric = passes::is_all(zero, middle);
  while (rows % (8 / bits) != 0 || block_size % (8 / bits) != 0) bits *= 2;

  const std::int64_t width = choose_algorithm(target, *y.value()->producer(), false).width;
  const auto in_panels = [&](Term parameter) {
    const Shape shape{ceil_divide(rows, block_size), columns};
    const Term matrix = reshape(parameter, {parameter.rank() > 1 ? parameter.dim(-2) : 1,
                                            parameter.rank() > 0 ? parameter.dim(-1) : 1});
    return in_bf16_if_exact(pack(broadcast(matrix, shape), width, 1));
  };
  const Tensor bytes = bit_packed(*constant_value(integers), bits, is_symmetric ? middle : 0,
                                  is_symmetric ? DType::i8 : arithmetic_dtype(integers.dtype()));
  Terms operands{pack(constant(y.builder(), bytes), width, 1), in_panels(scale)};
  if (!is_symmetric) operands.push_back(in_panels(negate(cast(zero, DType::f32) * scale)));
  return with_packed_weights(y, y.operand(0), y.builder().add(Decode(columns, bits, block_size), operands));
}

}  // namespace

void pack_quantized_weights(graph::Function& function, const Target& target) {
  passes::rewrite(function, {{"decode-weights", passes::wildcards::contraction,
                              [&](Term y) { return pack_weights(y, target); },
                              passes::rounds("each weight changes only in its last bits")}});
}

}  // namespace ingot::cpu
