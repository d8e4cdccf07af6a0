#include "ir/ops/registry.hpp"

#include "ir/ops/blocks/activation_blocks.hpp"
#include "ir/ops/blocks/block_product.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/winograd.hpp"
#include "ir/ops/control.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/irregular/boxes.hpp"
#include "ir/ops/irregular/determinant.hpp"
#include "ir/ops/irregular/fourier.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/movement/append.hpp"
#include "ir/ops/movement/assemble.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/movement/view.hpp"
#include "ir/ops/objects.hpp"
#include "ir/ops/paged/paged_attention.hpp"
#include "ir/ops/quantization.hpp"
#include "ir/ops/random.hpp"
#include "ir/ops/reductions.hpp"
#include "ir/ops/training_hints.hpp"

namespace ingot::ops {
namespace {

template <class... Kinds>
std::vector<graph::Op> defaults() {
  return {std::make_shared<Kinds>()...};
}

std::vector<graph::Op> list_operators() {
  auto all = defaults<Constant, Dims, Iota, Cast, Bitcast, Reshape, Transpose, Broadcast, Slice, Pad, Concat,
                      Assemble, Append, Unpack, View, Gather, GatherAlong, GatherPoints, MatMul, Conv,
                      WinogradConv, Softmax, LayerNorm, RmsNorm, BatchNorm, Gelu, Silu, Attention, Quantize,
                      Dequantize, Requantize, DecodeBlocks, RoundBlocks, EncodeActivations, BlockProduct,
                      Argsort, FindTrue, Scatter, Suppress, AlignBoxes, Determinant, Fourier, RandomKey,
                      FoldIn, IfTraining, TrackStatistic, StopGradient, If, Loop, ReadDim, Fused, Closure,
                      Call, Construct, Match, Reference, Read, Write>();
  all = joined(std::move(all), defaults<CausalAttention, WriteCache, AttendPages, MergeSplits>());
  for (const Function* function : all_functions) all.push_back(std::make_shared<Map>(*function));
  for (const Combiner* how : {&summing, &multiplying, &maximizing, &minimizing})
    all.insert(all.end(), {std::make_shared<Reduce>(*how), std::make_shared<Scatter>(how)});
  for (const Combiner* how : {&summing, &maximizing}) all.push_back(std::make_shared<Pool>(*how));
  for (const Combiner* how : {&summing, &multiplying, &log_adding})
    all.push_back(std::make_shared<Cumulate>(*how));
  return all;
}

}  // namespace

const std::vector<graph::Op>& all_operators() {
  static const std::vector<graph::Op> all = list_operators();
  return all;
}

}  // namespace ingot::ops
