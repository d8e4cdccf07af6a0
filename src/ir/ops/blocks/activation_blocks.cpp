#include "ir/ops/blocks/activation_blocks.hpp"

#include <bit>

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

constexpr double greatest_integer = 127;
/// A block's magnitude counts as at least this, so that its scale and that scale's reciprocal are normal.
constexpr double least_magnitude = 0x1p-100;

/// Joins the last two axes, and drops the padding after `depth` elements.
Term without_blocks(Term blocks, const Dim& depth) {
  const std::int64_t axis = blocks.rank() - 2;
  const Term rows = reshape(blocks, joined(part(blocks.shape(), 0, axis), {blocks.dim(-2) * blocks.dim(-1)}));
  return slice(rows, axis, 0, depth);
}

/// Returns a vector whose lane `i` is the reduction of `vectors[i]`. Each step combines the even lanes of two
/// vectors with their odd lanes, so the vectors share the shuffles of one tree.
Val fold_each(std::vector<Val> vectors, FunctionRef<Val(Val, Val)> combine) {
  const int lanes = vectors.front().lanes();
  const auto every_other = [&](int first) {
    return mapped(count_from(0, lanes), [&](std::int64_t i) { return static_cast<int>((2 * i) + first); });
  };
  for (int parts = lanes; parts > 1; parts /= 2) {
    std::vector<Val> halved;
    for (std::size_t i = 0; i < vectors.size(); i += 2) {
      const std::vector pair{vectors[i], vectors[std::min(i + 1, vectors.size() - 1)]};
      const Val even = permute(pair, every_other(0));
      halved.push_back(combine(even, permute(pair, every_other(1))));
    }
    vectors = std::move(halved);
  }
  return vectors.front();
}

/// Emits the encoding of one row, a few blocks at a time.
class RowEncoder {
 public:
  RowEncoder(Workspace& space, Index row)
      : space_(space),
        code_(space.code()),
        row_(std::move(row)),
        depth_(space.operand(0).shape.back().value()),
        layout_(depth_),
        width_(std::clamp<int>(space.width(), 4, EncodedRow::sum_length)) {}

  void run() const {
    // The sums of these blocks fill one vector.
    const std::int64_t blocks = width_ / 2;
    const std::int64_t whole = depth_ / (blocks * activation_block);
    code_.loop(whole, [&](const Dim& step) { encode(step * blocks, blocks); });
    if (const std::int64_t rest = layout_.blocks - (whole * blocks); rest > 0) encode(whole * blocks, rest);
  }

 private:
  Val load(const Dim& first) const {
    const std::int64_t count =
        first.is_constant() ? std::min<std::int64_t>(depth_ - first.value(), width_) : width_;
    Val vector = Val(0).as(code_, {DType::f32, width_});
    if (count <= 0) return vector;
    code_.lanes(width_, count, [&](const Dim& lane) {
      vector = code_.in_active_lanes(code_.across_lanes(space_.at(0, joined(row_, {first + lane}))), 0);
    });
    return vector;
  }

  void store(const Dim& first, std::int64_t count, Val vector) const {
    const auto lanes = static_cast<int>(std::bit_ceil<std::uint64_t>(count));
    const Val words = take_lanes(kernel::bitcast(vector, DType::i32), 0, lanes);
    code_.lanes(lanes, count, [&](const Dim& lane) { space_.store(joined(row_, {first + lane}), words); });
  }

  void encode(const Dim& first_block, std::int64_t blocks) const {
    // Magnitudes are ordered as their bits are, and the bits of a NaN are above them all.
    std::vector<Val> vectors;
    std::vector<Val> magnitudes;
    for (std::int64_t i = 0; i < blocks * activation_block; i += width_) {
      vectors.push_back(load(first_block * activation_block + i));
      const Val bits = kernel::bitcast(vectors.back(), DType::i32) & 0x7fffffff;
      if (i % activation_block == 0) {
        magnitudes.push_back(bits);
      } else {
        magnitudes.back() = max(magnitudes.back(), bits);
      }
    }
    const Val greatest =
        max(kernel::bitcast(fold_each(magnitudes, &kernel::max), DType::f32), least_magnitude);
    // The second term makes the scale of an infinity NaN.
    store(first_block + layout_.scales, blocks, (greatest * (1 / greatest_integer)) + (greatest * 0));

    // This is magic-number rounding: the addition leaves the integer in the low bits of the sum.
    constexpr float shifter = 0x1.8p23;
    const Val reciprocals = greatest_integer / greatest;
    std::vector<Val> sums;
    for (std::int64_t i = 0; i < blocks * activation_block; i += width_) {
      const Val reciprocal = kernel::permute({reciprocals}, std::vector<int>(width_, i / activation_block));
      const Val bits = kernel::bitcast((vectors[i / width_] * reciprocal) + shifter, DType::i32);
      store((first_block * activation_block + i) / 4, width_ / 4, convert(bits, DType::i8));
      if (i % EncodedRow::sum_length == 0) {
        sums.push_back(bits);
      } else {
        sums.back() = sums.back() + bits;
      }
    }
    store(first_block * (activation_block / EncodedRow::sum_length) + layout_.sums, std::ssize(sums),
          fold_each(sums, std::plus()) - (EncodedRow::sum_length * std::bit_cast<std::int32_t>(shifter)));
  }

  Workspace& space_;
  kernel::Builder& code_;
  Index row_;
  std::int64_t depth_;
  EncodedRow layout_;
  int width_;
};

}  // namespace

Types RoundBlocks::infer(Inference& operands) const {
  operands.expect_operands(1);
  operands.expect(operands[0].dtype == DType::f32 && operands[0].rank() > 0, "takes rows of f32");
  return {operands[0]};
}

Terms RoundBlocks::lower(const Terms& operands) const {
  const Term x = operands[0];
  const Dim count = ceil_divide(x.dim(-1), activation_block);
  const Term blocks = reshape_axis(placed(x, x.rank() - 1, 0, count * activation_block), x.rank() - 1,
                                   {count, activation_block});
  const Term greatest =
      maximum(reduce(maximizing, absolute(blocks), {x.rank()}), scalar_like(x, least_magnitude));
  const Term integers = round(blocks * (greatest_integer / greatest));
  return {without_blocks(integers * (greatest * (1 / greatest_integer)), x.dim(-1))};
}

Term round_blocks(Term x) { return x.builder().add(RoundBlocks(), {x}); }

Types EncodeActivations::infer(Inference& operands) const {
  operands.expect_operands(1);
  Shape shape = operands[0].shape;
  operands.expect(operands[0].dtype == DType::f32 && !shape.empty() && shape.back().is_constant(),
                  "takes rows of f32 of a fixed length");
  shape.back() = EncodedRow(shape.back().value()).words;
  return {{DType::i32, shape}};
}

void EncodeActivations::program(Workspace& space) const {
  if (space.code().processor() != kernel::Processor::cpu)
    fail("{} runs only on a CPU; on a GPU, use {}", mnemonic, RoundBlocks::mnemonic);
  const Shape& shape = space.result().shape;
  space.code().parallel(part(shape, 0, shape.size() - 1),
                        [&](const Index& row) { RowEncoder(space, row).run(); });
}

Term decode_activations(Term encoded, std::int64_t depth) {
  const EncodedRow layout(depth);
  const std::int64_t axis = encoded.rank() - 1;
  const Term words = reshape_axis(slice(encoded, axis, 0, layout.scales), axis, {layout.scales, 1});
  const Term shifts = constant(encoded.builder(), Tensor::of_integers(DType::i32, {4}, {24, 16, 8, 0}));
  const Term integers = cast(shift_right(shift_left(words, shifts), scalar_like(words, 24)), DType::f32);
  const Term scales = bitcast(slice(encoded, axis, layout.scales, layout.blocks), DType::f32);
  const Shape blocks = joined(scales.shape(), {activation_block});
  return without_blocks(reshape(integers, blocks) * reshape_axis(scales, axis, {layout.blocks, 1}), depth);
}

}  // namespace ingot::ops
