#include "ir/ops/blocks/block_product.hpp"

#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/broadcasting.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {

bool takes_encoded_rows(const BlockFormat& format) {
  return format.is_quantized() && format.group % EncodedRow::sum_length == 0;
}

Types BlockProduct::infer(Inference& operands) const {
  const bool has_experts = operands.operands().size() > experts;
  operands.expect_operands(has_experts ? 3 : 2);
  operands.expect(matrix.leading_dims(operands, panels).size() == (has_experts ? 1 : 0),
                  "takes one matrix, or a stack of matrices and positions in it");
  const TensorType& x = operands[activations];
  const bool is_encoded = x.dtype == DType::i32 && takes_encoded_rows(matrix.format());
  operands.expect((is_encoded || x.dtype == DType::f32) && x.rank() > 0,
                  "takes rows of f32, or encoded rows if the format is quantized");
  operands.require_equal(x.shape.back(), is_encoded ? EncodedRow(matrix.depth).words : matrix.depth,
                         "the inner dims differ");
  Shape rows = part(x.shape, 0, x.rank() - 1);
  if (has_experts) {
    const TensorType& chosen = operands[experts];
    operands.expect(chosen.dtype == DType::i32 || chosen.dtype == DType::i64, "positions must be i32 or i64");
    rows = infer_broadcast(Inference(*this, {{x.dtype, rows}, chosen}, {}));
  }
  return {{DType::f32, joined(rows, {matrix.rows})}};
}

Terms BlockProduct::lower(const Terms& operands) const {
  Term x = operands[activations];
  if (x.dtype() != DType::f32) x = decode_activations(x, matrix.depth);
  Term weights = x.builder().add(matrix, {operands[panels]});
  if (operands.size() > experts) weights = gather(weights, operands[experts], 0, wraps);
  const Term products = reshape_axis(x, x.rank() - 1, {1, matrix.depth}) * weights;
  const std::int64_t last = products.rank() - 1;
  return {reshape_axis(reduce(summing, products, {last}), last, {})};
}

}  // namespace ingot::ops
