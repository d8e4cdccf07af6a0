#include "ops/registry.hpp"

#include "ops/accumulation.hpp"
#include "ops/append.hpp"
#include "ops/assemble.hpp"
#include "ops/attention.hpp"
#include "ops/boxes.hpp"
#include "ops/composites.hpp"
#include "ops/control.hpp"
#include "ops/decode.hpp"
#include "ops/determinant.hpp"
#include "ops/elementwise.hpp"
#include "ops/gather.hpp"
#include "ops/generators.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/objects.hpp"
#include "ops/quantization.hpp"
#include "ops/random.hpp"
#include "ops/reductions.hpp"
#include "ops/selection.hpp"
#include "ops/training_hints.hpp"
#include "ops/view.hpp"
#include "ops/winograd.hpp"

namespace ingot::ops {
namespace {

template <class... Kinds>
std::vector<graph::Op> defaults() {
  return {std::make_shared<Kinds>()...};
}

std::vector<graph::Op> list_operators() {
  auto all = defaults<Constant, Dims, Iota, Cast, Bitcast, Reshape, Transpose, Broadcast, Slice, Pad, Concat,
                      Assemble, Append, Unpack, Gather, GatherAlong, GatherPoints, MatMul, Conv, WinogradConv,
                      Softmax, LayerNorm, RmsNorm, BatchNorm, Gelu, Silu, Attention, Quantize, Dequantize, If,
                      Loop, ReadDim, Fused>();
  for (const Function* function : all_functions) all.push_back(std::make_shared<Map>(*function));
  for (const Combiner* how : {&summing, &multiplying, &maximizing, &minimizing}) {
    all.push_back(std::make_shared<Reduce>(*how));
  }
  for (const Combiner* how : {&summing, &maximizing}) all.push_back(std::make_shared<Pool>(*how));
  all = joined(
      all,
      defaults<View, Argsort, FindTrue, Scatter, Suppress, AlignBoxes, Determinant, Requantize, Decode>());
  for (const Combiner* how : {&summing, &multiplying, &maximizing, &minimizing})
    all.push_back(std::make_shared<Scatter>(how));
  for (const Combiner* how : {&summing, &multiplying, &log_adding})
    all.push_back(std::make_shared<Cumulate>(*how));
  all = joined(all, defaults<RandomKey, FoldIn, IfTraining, TrackStatistic, StopGradient>());
  return joined(all, defaults<Closure, Call, Construct, Match, Reference, Read, Write>());
}

}  // namespace

const std::vector<graph::Op>& all_operators() {
  static const std::vector<graph::Op> all = list_operators();
  return all;
}

}  // namespace ingot::ops
