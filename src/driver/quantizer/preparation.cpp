// Prepares a function for the quantizer. It runs the compiler's phases for as long as they change the weights
// of layers, with nothing that depends on a target, and brings each layer into the form `x · constant`.
#include "driver/quantizer/calibration.hpp"

#include "driver/pass_manager.hpp"
#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/quantization.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::quantization {
namespace {

using namespace ops;

/// These composites compute in floats, and a user's rule for `add` or `reduce_sum` must not reach inside
/// them.
bool stays_whole(const graph::Node& node) {
  return contains(std::array<std::string_view, 7>{Attention::mnemonic, LayerNorm::mnemonic, RmsNorm::mnemonic,
                                                  Softmax::mnemonic, Quantize::mnemonic, Dequantize::mnemonic,
                                                  RoundBlocks::mnemonic},
                  node.op()->name());
}

/// `w·x` becomes `(xᵀ·wᵀ)ᵀ`.
Term put_weights_second(Term y) {
  if (!is_float(y.operand(0).dtype())) return {};
  const Term weights = y.operand(0);
  const Term x = y.operand(1);
  if (constant_value(weights) == nullptr || weights.rank() != 2 || constant_value(x) != nullptr) return {};
  const auto flipped = [](Term matrix) { return move_axis(matrix, matrix.rank() - 1, matrix.rank() - 2); };
  return flipped(contract(y, flipped(x), flipped(weights), y.made_by<MatMul>()->widens));
}

/// Makes a contraction or an embedding table of narrow floats an f32 one, since it computes in f32 anyway.
Term widen_layer(Term y) {
  const auto* lookup = y.made_by<Gather>();
  if (!is_narrow_float(y.dtype()) || constant_value(y.operand(lookup != nullptr ? 0 : 1)) == nullptr)
    return {};
  const Term wide = widened(y.operand(0));
  return cast(lookup != nullptr ? gather(wide, y.operand(1), lookup->axis, lookup->wraps)
                                : contract(y, wide, widened(y.operand(1)), false),
              y.dtype());
}

void normalize_layers(graph::Function& function) {
  using namespace passes;
  rewrite(function, {constant_folding,
                     {"put-weights-second", operation<MatMul>(), put_weights_second, exact},
                     {"widen-product", wildcards::contraction, widen_layer, exact},
                     {"widen-table", operation<Gather>(), widen_layer, exact}});
}

}  // namespace

graph::Function prepare(const graph::Function& source, const driver::Options& options) {
  using driver::PhaseName;
  // A norm's gain evens out the channels of the next layer's input, so it must not fold into that layer.
  const driver::PhaseSettings settings{
      .keeps_whole = stays_whole,
      .keeps_layer_inputs = true,
      .extensions = {{PhaseName::lower, {{"normalize-layers", normalize_layers}}}}};
  graph::Function function = passes::specialize(source, {});
  run_phases(graph_phases(settings, without_aliasing(options), PhaseName::merge_products), function, options);
  return function;
}

}  // namespace ingot::quantization
