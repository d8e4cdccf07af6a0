// Weight-only quantization: puts quantized weights into a packed block format, which products decode as they
// read it. A memory-bound product of few rows then speeds up as much as the weights shrink.
//
//   matmul(x, dequantize(q, scale, zero))   =>   matmul(x, transpose(decode_blocks(packed)))
//   conv(x, dequantize(q, scale, zero))     =>   conv(x, decode_blocks(packed, filter = [3, 3, channels]))
//
// The format is the affine one that takes the least space. Scales for blocks are stored in it, and scales for
// whole columns multiply the result instead. Scales for the input's channels multiply the input, or if that
// is unsafe, the weights are dequantized at compile time. Weights that are in a block format already, in the
// order of a GGUF file, are packed too.
#include <numeric>

#include "backend/cpu/passes/packing.hpp"
#include "backend/cpu/product.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/blocks/decode_blocks.hpp"
#include "ir/ops/blocks/repacking.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/quantize/dequantized.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;
using passes::precomputed;
using passes::QuantizedValue;

/// Stores scales or offsets in 16 bits if that is exact. In f32, scales are a fifth of the size of 4-bit
/// weights in blocks of 32.
Term in_narrowest_float(Term factors) {
  const Term exact = precomputed(factors);
  // The kernels multiply a 16-bit scale by a magic number, which must not overflow.
  if (!passes::all_elements(exact, [](double factor) { return std::abs(factor) < 0x1p100; })) return exact;
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const Term narrow = precomputed(cast(exact, dtype));
    if (*constant_value(precomputed(widened(narrow))) == *constant_value(exact)) return narrow;
  }
  return exact;
}

/// Returns a dense copy of quantized values, in which the least value of their dtype is 0.
Tensor as_unsigned(const Tensor& integers) {
  const int bits = traits(integers.dtype()).bits;
  const auto sign = static_cast<std::byte>(is_signed_integer(integers.dtype()) ? 1 << (bits - 1) : 0);
  const auto mask = static_cast<std::byte>((1 << bits) - 1);
  return Tensor::create(DType::u8, integers.shape(), [&](std::span<std::byte> bytes) {
    integers.copy_to(bytes.data());
    for (std::byte& byte : bytes) byte = (byte ^ sign) & mask;
  });
}

/// Packs the constant weights of a contraction, [matrices..., taps..., channels, columns], in an affine
/// format. They have one scale for each column, or one for each block of channels and each column.
class AffineWeights {
 public:
  AffineWeights(const QuantizedValue& weights, std::int64_t depth_axes)
      : integers_(weights.integers),
        bits_(traits(integers_.dtype()).bits),
        matrices_(part(integers_.shape(), 0, integers_.rank() - 1 - depth_axes)) {
    const std::int64_t block_size =
        weights.is_by_tensor() ? 0 : std::min(weights.granularity.block_size, channels());
    if (block_size == 0 || block_size == depth()) {
      column_scales_ = as_row(weights.scale);
    } else {
      block_size_ = block_size;
      scales_ = in_narrowest_float(weights.scale);
    }

    // A zero point in the middle of the range needs no offsets.
    const int middle = 1 << (bits_ - 1);
    const int least = is_signed_integer(integers_.dtype()) ? -middle : 0;
    if (passes::is_all(weights.zero, least + middle)) return;
    const Term steps = least - cast(weights.zero, DType::f32);
    offsets_ = in_narrowest_float(scales_ ? steps * weights.scale : as_row(steps));
  }

  /// Pads the blocks with zeros, if no format's blocks fit into them. Returns the contraction's other
  /// operand, with the same padding.
  Term align_blocks(Term x) {
    const std::int64_t least = std::max(8, 32 / bits_);
    if (common_block() % least == 0) return x;
    const std::int64_t blocks = ceil_divide(channels(), block_size_);
    const std::int64_t aligned = ceil_divide(block_size_, least) * least;
    const auto pad = [&](Term operand, std::int64_t axis) {
      return with_padded_depth(placed(operand, axis, 0, blocks * block_size_), axis, blocks,
                               aligned - block_size_);
    };
    integers_ = precomputed(pad(integers_, integers_.rank() - 2));
    x = pad(x, x.rank() - 1);
    block_size_ = aligned;
    return x;
  }

  /// Returns the weights of a convolution.
  Term as_filter() const {
    const BlockFormat& format = smallest_format(1);
    DecodeBlocks decoding(format.name, columns(), depth());
    decoding.filter = to_integers(filter()).value();
    return integers_.builder().add(decoding, packed(format));
  }

  /// Returns [matrices..., depth, columns], for a product with `x`. A stack takes the form of a mixture of
  /// experts in which each is chosen once.
  Term as_matrices(Term x) const {
    // A short block may save padding, but would have to be multiplied in floats.
    const bool is_rounded = x.made_by<RoundBlocks>() != nullptr && common_block() % activation_block == 0;
    const BlockFormat& format = smallest_format(is_rounded ? activation_block : 1);
    const Terms parts = packed(format);
    if (parts.size() == 1) return transpose(decode_blocks(parts.front(), format, columns(), depth()), {1, 0});
    const Term stack = precomputed(concat(mapped(parts, [](Term each) { return with_rank(each, 4); }), 0));
    const Term chosen = gather(decode_blocks(stack, format, columns(), depth()),
                               reshape(iota(x.builder(), stack.dim(0)), matrices_), 0);
    return move_axis(chosen, chosen.rank() - 1, chosen.rank() - 2);
  }

  /// Applies the scales that the format does not hold to the contraction's result.
  Term scaled(Term sums) const { return column_scales_ ? sums * column_scales_ : sums; }

 private:
  std::int64_t columns() const { return integers_.dim(-1).value(); }
  std::int64_t channels() const { return integers_.dim(-2).value(); }
  Shape filter() const { return part(integers_.shape(), matrices_.size(), integers_.rank() - 1); }
  std::int64_t depth() const { return product(filter()).value(); }

  /// Makes a factor for each column broadcast with a matrix of the weights, and with the result.
  Term as_row(Term factors) const {
    return factors.rank() < 2 ? factors : reshape(factors, joined(matrices_, {1, columns()}));
  }

  /// Returns the greatest length whose multiples include every position at which the scale changes, or 0 if
  /// it never does.
  std::int64_t common_block() const {
    return block_size_ == 0 || depth() == channels() ? block_size_ : std::gcd(block_size_, channels());
  }

  const BlockFormat& smallest_format(std::int64_t fewest_elements) const {
    const auto dtype_of = [](Term factors) {
      return factors ? std::optional(factors.dtype()) : std::nullopt;
    };
    std::vector<const BlockFormat*> formats;
    for (std::int64_t elements = 256; elements >= fewest_elements; elements /= 2) {
      const BlockFormat* format = affine_format(bits_, elements, dtype_of(scales_), dtype_of(offsets_));
      if (format != nullptr && common_block() % elements == 0) formats.push_back(format);
    }
    return *std::ranges::min(formats, {}, [&](const BlockFormat* format) {
      return ceil_divide(depth(), format->elements) * format->bytes;
    });
  }

  /// Returns each matrix as a constant of packed blocks.
  Terms packed(const BlockFormat& format) const {
    const Tensor values = as_unsigned(by_columns(integers_));
    const Tensor scales = scales_ ? for_each_block(scales_, format) : Tensor();
    const Tensor offsets = offsets_ ? for_each_block(offsets_, format) : Tensor();
    const std::int64_t count = product(matrices_).value();
    return mapped(count_from(0, count), [&](std::int64_t number) {
      const auto matrix = [&](const Tensor& stack) {
        const std::int64_t length = stack.elements() / count / columns();
        return stack.view({columns(), length}, {length, 1}, number * columns() * length);
      };
      return constant(integers_.builder(),
                      pack_affine(format, matrix(values), matrix(scales), matrix(offsets)));
    });
  }

  Tensor by_columns(Term x) const {
    return *constant_value(precomputed(move_axis(x, x.rank() - 1, std::ssize(matrices_))));
  }

  /// Returns the scales or the offsets of a format's blocks, as a dense [matrices..., columns, blocks].
  Tensor for_each_block(Term factors, const BlockFormat& format) const {
    const std::int64_t blocks = ceil_divide(depth(), format.elements);
    if (block_size_ == 0)
      return by_columns(broadcast(factors, joined(matrices_, {blocks, columns()}))).dense();
    const std::int64_t in_tap = factors.dim(-2).value();
    const Term given = reshape(factors, joined(matrices_, {depth() / channels() * in_tap, columns()}));
    if (given.dim(-2) == blocks) return by_columns(given).dense();
    const Integers sources = mapped(count_from(0, blocks), [&](std::int64_t block) {
      const std::int64_t start = block * format.elements;
      return (start / channels() * in_tap) + (start % channels() / block_size_);
    });
    const Term positions = constant(given.builder(), Tensor::of_integers(DType::i64, {blocks}, sources));
    return by_columns(gather(given, positions, std::ssize(matrices_))).dense();
  }

  Term integers_;
  int bits_;
  /// The dims along which matrices are stacked.
  Shape matrices_;
  /// The number of channels that share a scale, or 0 if a whole column does.
  std::int64_t block_size_ = 0;
  /// Exactly one of these is null.
  Term scales_;
  Term column_scales_;
  /// The weights that the least quantized value stands for, before the columns' scales. They may be null.
  Term offsets_;
};

/// Whether each sample of a convolution is one window, which makes it a matrix product.
bool has_one_window(Term y) {
  const auto* convolution = y.made_by<Conv>();
  const std::int64_t rank = y.rank();
  return convolution != nullptr && !convolution->window.is_padded() &&
         product(part(y.shape(), 1, rank - 1)) == 1 &&
         part(y.operand(0).shape(), 1, rank) == part(y.operand(1).shape(), 0, rank - 1);
}

/// Whether scales for each channel of the input can be applied to the input instead. A scale above 1 could
/// make it overflow, and different zero points would need a correction that could cancel.
bool can_scale_input(const QuantizedValue& weights) {
  const Tensor& zeros = *constant_value(weights.zero);
  return weights.scale.type().elements() == weights.integers.dim(-2) &&
         passes::is_all(weights.zero, zeros.reals().front()) &&
         passes::all_elements(weights.scale, [](double scale) { return std::abs(scale) <= 1; });
}

/// Rebuilds the contraction `y` with the input `x` and packed weights.
Term contract_packed(Term y, Term x, const QuantizedValue& weights) {
  const bool convolves = y.made_by<Conv>() != nullptr;
  AffineWeights affine(weights, convolves ? weights.integers.rank() - 1 : 1);
  x = affine.align_blocks(x);
  if (has_one_window(y)) {
    x = reshape(x, {x.dim(0), product(part(x.shape(), 1, x.rank()))});
  } else if (convolves) {
    return affine.scaled(with_packed_weights(y, x, affine.as_filter()));
  }
  return reshape(affine.scaled(matmul(x, affine.as_matrices(x))), y.shape());
}

Term pack_affine_weights(Term y) {
  if (!is_dense_product(y) || y.dtype() != DType::f32 || y.made_by<Contraction>()->column_groups() != 1)
    return {};
  const auto weights = QuantizedValue::of(y.operand(1));
  if (!weights || size_of(weights->integers.dtype()) != 1 || weights->scale.dtype() != DType::f32) return {};
  if (!std::ranges::all_of(y.operand(1).operands(), constant_value)) return {};

  const Term x = y.operand(0);
  const auto [axis, block_size] = weights->granularity;
  const std::int64_t channel_axis = weights->integers.rank() - 2;
  const bool is_by_column = axis == channel_axis + 1 && block_size == 0;
  const bool is_by_block = axis == channel_axis && block_size > 1;
  if (weights->is_by_tensor() || is_by_column || is_by_block) return contract_packed(y, x, *weights);
  if (axis != channel_axis) return {};

  // The scale changes at each channel, so a format that held the scales would be larger than f32.
  if (block_size != 0 || !can_scale_input(*weights))
    return passes::with_operands(y, {x, precomputed(y.operand(1))});
  const QuantizedValue unscaled{
      weights->integers, scalar_like(x, 1), take_row(weights->zero, 0), {}, weights->accumulator};
  return contract_packed(y, x * weights->scale, unscaled);
}

/// Rebuilds a `decode_blocks` so that it reads packed blocks. Returns a null term if it does already.
Term with_packed_blocks(Term y) {
  DecodeBlocks decoding = *y.made_by<DecodeBlocks>();
  if (std::exchange(decoding.is_packed, true)) return {};
  return y.builder().add(decoding, {pack_blocks(y.operand(0), decoding.format())});
}

/// Packs constant blocks for all their readers, unless padding them to a panel would double their size.
Term pack_constant_blocks(Term y) {
  const bool pays =
      constant_value(y.operand(0)) != nullptr && 2 * y.made_by<DecodeBlocks>()->rows > panel_rows;
  return pays ? with_packed_blocks(y) : Term();
}

/// Brings a product with blocks into the form that becomes a `block_product`. Bytes that are not constant are
/// packed in each run, which moves far less than decoding them would. Weights that the model rounds to a
/// narrow float stay in f32.
Term multiply_by_packed_blocks(Term y) {
  const auto unrounded = [&](Term w) {
    const bool is_half = w.dtype() == DType::f16 || w.dtype() == DType::bf16;
    const bool rounds = is_half && w.dtype() == y.dtype() && w.made_by<Cast>() != nullptr;
    return rounds ? w.operand(0) : w;
  };
  const Term transposed = unrounded(y.operand(1));
  if (transposed.made_by<Transpose>() == nullptr || transposed.rank() != 2) return {};
  const Term weights = unrounded(transposed.operand(0));
  const auto* decoding = weights.made_by<DecodeBlocks>();
  if (decoding == nullptr || !decoding->filter.empty() || (decoding->is_packed && y.dtype() == DType::f32))
    return {};
  const Term packed = decoding->is_packed ? weights : with_packed_blocks(weights);
  return cast(matmul(widened(y.operand(0)), transpose(packed, {1, 0})), y.dtype());
}

}  // namespace

void pack_quantized_weights(graph::Function& function) {
  using namespace passes;
  rewrite(function, {{"decode-weights", wildcards::contraction, pack_affine_weights,
                      rounds("each weight changes only in its last bits")},
                     {"pack-constant-blocks", operation<DecodeBlocks>(), pack_constant_blocks, exact},
                     {"multiply-packed-blocks", operation<MatMul>(), multiply_by_packed_blocks,
                      rounds("the weights are rounded less")}});
}

}  // namespace ingot::cpu
