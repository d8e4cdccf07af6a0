// The start of the compiler's pipeline, as far as it changes what a layer's weights are. It leaves out
// whatever depends on the target, and leaves a cache's concat for the compile that follows to find.
#include "driver/quantizer/preparation.hpp"

#include "driver/pipeline.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/quantization.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"
#include "transform/rewrite/weights.hpp"
#include "transform/simplify/evaluation.hpp"
#include "transform/simplify/scale_folding.hpp"

namespace ingot::quantization {
namespace {

using namespace ops;

/// What these compute inside stays float, and is no concern of a rule for `add` or `reduce_sum`.
bool stays_whole(const graph::Node& node) {
  return contains(
      std::array<std::string_view, 6>{Attention::mnemonic, LayerNorm::mnemonic, RmsNorm::mnemonic,
                                      Softmax::mnemonic, Quantize::mnemonic, Dequantize::mnemonic},
      node.op()->name());
}

/// `w·x` becomes `(xᵀ·wᵀ)ᵀ`.
Term put_weights_second(Term y) {
  if (y.made_by<MatMul>() == nullptr || !is_float(y.operand(0).dtype())) return {};
  const Term weights = y.operand(0);
  const Term x = y.operand(1);
  if (constant_value(weights) == nullptr || weights.rank() != 2 || constant_value(x) != nullptr) return {};
  const auto flipped = [](Term matrix) { return move_axis(matrix, matrix.rank() - 1, matrix.rank() - 2); };
  return flipped(contract(y, flipped(x), flipped(weights), y.made_by<MatMul>()->widens));
}

/// Layers of narrow floats compute in f32 anyway.
Term widen_layer(Term y) {
  if (!is_narrow_float(y.dtype())) return {};
  if (passes::has_constant_weights(y))
    return cast(contract(y, widened(y.operand(0)), widened(y.operand(1)), false), y.dtype());
  const auto* lookup = y.made_by<Gather>();
  if (lookup == nullptr || constant_value(y.operand(0)) == nullptr) return {};
  return cast(gather(widened(y.operand(0)), y.operand(1), lookup->axis, lookup->wraps), y.dtype());
}

void normalize_layers(graph::Function& function) {
  passes::rewrite(function, {&passes::fold_constant, &put_weights_second, &widen_layer});
}

}  // namespace

graph::Function prepare(const graph::Function& source, const driver::Options& options) {
  const std::vector<driver::Pass<graph::Function>> steps{
      {"evaluate", passes::evaluate_partially},
      {"dead-code", passes::eliminate_dead_code},
      {"fold-constants", passes::fold_constants},
      {"simplify", passes::simplify_algebra},
      {"common-code", passes::eliminate_common_code},
      {"recognize", passes::recognize_composites},
      {"lower", [](graph::Function& function) { passes::lower_composites(function, &stays_whole); }},
      {"normalize-layers", normalize_layers},
      {"layout", passes::sink_transposes},
      {"simplify", passes::simplify},
      // A norm's gain evens out the channels that a product reads, so it stays out of that product's weights.
      {"fold-scales", passes::fold_scales_backward},
      {"common-code", passes::eliminate_common_code},
      {"merge-products", passes::merge_products},
  };
  graph::Function function = passes::specialize(source, {});
  driver::run_passes(steps, function, options);
  return function;
}

}  // namespace ingot::quantization
