// The GEMV micro-kernel for quantized weights. Each weight is used once, so decoding is most of the work, and
// is reduced to a mask or a shift and a conversion. That leaves a quantized value q multiplied by a power of
// two, which is divided out of x instead. Scales and offsets are applied once per quantization block:
//
//   Σ x (q · scale + offset)  =  scale Σ x · q  +  offset Σ x
//
// Both the sum within a quantization block and the sum of the blocks use blocked summation if they are long.
#include <cmath>

#include "backend/cpu/schedules/tiled_contraction.hpp"
#include "ir/ops/contraction/decode.hpp"

namespace ingot::cpu {
namespace {

/// Extracts the quantized value at one position in a byte, multiplied by a power of two.
class BitField {
 public:
  BitField(std::int64_t bits, std::int64_t position, bool is_signed)
      : bits_(bits), start_(position * bits), shift_(is_signed && !is_last() ? 32 - bits - start_ : 0) {}

  double reciprocal_unit() const { return std::ldexp(1.0, static_cast<int>(-(start_ + shift_))); }

  Val of(Val byte) const {
    const std::int64_t mask = (is_last() ? -1 : (1 << bits_) - 1) * (1 << start_);
    return convert((convert(byte, DType::i32) & mask) << shift_, DType::f32);
  }

 private:
  bool is_last() const { return start_ + bits_ == 8; }

  std::int64_t bits_;
  std::int64_t start_;
  /// The left shift that moves the field's sign bit to bit 31.
  std::int64_t shift_;
};

}  // namespace

void TiledContraction::add_decoded_row(const RegisterTile& totals, const std::vector<Panel>& panels) const {
  const graph::Node& decoding = *node_.operand(1)->producer();
  const auto& op = *decoding.as<ops::Decode>();
  const Val weights = elements_.pointer(packed_);
  const Index row = index_of(panels.front(), 0, 0);
  const std::int64_t block_steps = op.block_size / product_.step.depth;
  // Sub-byte values decode so slowly that the hardware prefetcher does not run far enough ahead.
  const auto prefetch = [&](const graph::Value* table, FunctionRef<Dim(const Panel&)> offset_of) {
    if (op.bits == 8) return;
    for (Panel next : panels) {
      next.number += std::ssize(panels);
      code_.prefetch(elements_.pointer(table), offset_of(next));
    }
  };

  const Shape blocks{ingot::product(runs_), ceil_divide(run_steps_, block_steps)};
  const kernel::Summation across_blocks(code_, totals.accumulators(), ingot::product(blocks),
                                        kernel::product_blocks);
  code_.nest(blocks, [&](const Index& at) {
    across_blocks.reserve(1);
    const Dim& block = at[1];
    const DepthSlice slice{{at[0], 1},
                           {block * block_steps, min(run_steps_ - block * block_steps, block_steps)}};
    const RegisterTile sums = tile(1, std::ssize(panels));
    const kernel::Variable row_sum = code_.variable(code_.real(DType::f32, 0));
    const kernel::Summation within_block(code_, joined(sums.accumulators(), {row_sum}), op.block_size,
                                         kernel::product_blocks);
    within_block.loop(slice.steps.count, [&](const Dim& step) {
      prefetch(packed_, [&](const Panel& next) { return start_of(next, slice) + step * width_; });
      for (std::int64_t i = 0; i < product_.step.depth; ++i) {
        const BitField field(op.bits, i, is_signed_integer(packed_->dtype()));
        const Val x =
            factor(row, unflatten(at[0], runs_), (slice.steps.first + step) * product_.step.depth + i);
        row_sum.set(row_sum.get() + x);
        sums.multiply_add([&](int /*row*/) { return x * field.reciprocal_unit(); },
                          [&](const Dim& column) {
                            const std::int64_t panel = column.constant_term() / width_;
                            return field.of(code_.load(
                                weights, start_of(panels[panel], slice) + (step - panel) * width_ + column));
                          });
      }
    });
    within_block.finish();

    for (const graph::Value* table : part(decoding.operands(), 1, decoding.operands().size())) {
      for (std::int64_t column = 0; column < width_; column += cache_line_bytes / size_of(table->dtype()))
        prefetch(table,
                 [&](const Panel& next) { return elements_.offset(table, {next.number, block, column}); });
    }
    totals.for_each([&](int /*row*/, const Dim& column, const kernel::Variable& total) {
      const std::int64_t panel = column.constant_term() / width_;
      const Index index{panels[panel].number, block, column - panel * width_};
      total.set(multiply_add(sums.at(0, column), elements_.at(decoding.operand(1), index), total.get()));
      // The operands of `decode` are the packed values, the scales and, optionally, the offsets.
      if (decoding.operands().size() == 3)
        total.set(multiply_add(row_sum.get(), elements_.at(decoding.operand(2), index), total.get()));
    });
  });
  across_blocks.finish();
}

}  // namespace ingot::cpu
