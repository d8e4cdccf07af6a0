// Operand packing, as in Goto's GEMM and BLIS: lays out a contraction's second operand in *panels*, in the
// order in which the register tile reads it. Constants are packed at compile time, and other operands by the
// kernel that produces them, unless they are better read in place (in_place.cpp). With a panel width of 16:
//
//   matmul(x, w: [K, 64])   =>   matmul(x, unpack(packed: [4, K, 16]))
//
// The `unpack` only keeps the types right, and is never materialized. A direct convolution's padding becomes
// a `pad` of its input, so that the inner loop has no conditions. `choose_winograd` replaces `conv` by
// `winograd_conv`, with its weights packed likewise, where the cost model favours that.
#include "backend/cpu/passes/packing.hpp"

#include <numeric>

#include "backend/cpu/algorithm.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/cpu/schedules/sliding_window.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/winograd.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/quantize/dequantized.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;
using passes::exact, passes::rounds, passes::wildcards::contraction;

bool needs_packing(Term y, const Target& target) {
  if (!is_dense_product(y)) return false;
  return needs_dots(*y.value()->producer()) ? has_dot(target, y.operand(0).dtype(), y.operand(1).dtype())
                                            : is_plain_product(y, target) && !is_read_in_place(y, target);
}

Term in_panels(Term weights, std::int64_t width, std::int64_t groups, std::int64_t interleave = 1) {
  return weights.builder().add(Unpack(weights.dim(-1), groups, interleave),
                               {pack(weights, width, groups, interleave)});
}

/// Packs `y` for the direct algorithm, with its depth padded to whole steps.
Term packed_for_direct(Term y, const Target& target, std::int64_t width) {
  const Product all(*y.value()->producer(), target);
  const Dim missing = round_up(all.depth.back(), all.step.depth) - all.depth.back();
  const Term weights = with_padded_depth(y.operand(1), y.operand(1).rank() - 2, 1, missing);
  return with_packed_weights(y, with_padded_depth(y.operand(0), y.operand(0).rank() - 1, all.groups, missing),
                             in_panels(weights, width, all.groups, all.step.depth));
}

Term pack_directly(Term y, const Target& target) {
  if (!needs_packing(y, target)) return {};
  return packed_for_direct(y, target, choose_algorithm(target, *y.value()->producer(), false).width);
}

/// Widens integer operands for which the target has no dot to i16, for which it always has one. x86's byte
/// instruction vpmaddubsw is not used, because it saturates.
Term widen_to_i16(Term y, const Target& target) {
  if (!is_dense_product(y) || !y.made_by<Contraction>()->widens || needs_packing(y, target)) return {};
  const Term x = y.operand(0);
  const Term weights = y.operand(1);
  if (is_float(x.dtype()) || x.dtype() == DType::u16 || weights.dtype() == DType::u16) return {};
  const bool fits_byte = highest_value(weights.dtype()) <= highest_value(DType::i8);
  return contract(y, cast(x, DType::i16), cast(weights, fits_byte ? DType::i8 : DType::i16), true);
}

/// Computes Winograd's filter transform, G g Gᵀ, at compile time.
Tensor transform_weights(const Tensor& weights, const Integers& tile) {
  const Integers points = points_for(weights.type().shape, tile);
  const Tensor matrix = winograd_matrix(points, tile, weights.dtype());
  const std::int64_t taps = matrix.shape()[1];
  const Tensor rows(weights.dtype(), {taps, weights.elements() / taps}, weights.dense().storage());
  return {weights.dtype(), joined(points, part(weights.shape(), points.size(), points.size() + 2)),
          interpreter::apply_operator(std::make_shared<MatMul>(), {matrix, rows}).front().storage()};
}

Term by_winograd(Term y, const Algorithm& algorithm, const Tensor& sensitivities) {
  const Conv& direct = *y.made_by<Conv>();
  const auto& [tile, width, stores_planes] = algorithm;
  const Term taps = y.operand(1);
  const Term packed_taps = in_panels(move_axis(taps, taps.rank() - 2, 0), width, direct.groups);
  Terms operands{y.operand(0), packed_taps, constant(y.builder(), sensitivities)};
  if (stores_planes) {
    const Tensor planes = transform_weights(widened_weights(*y.value()->producer()), tile);
    operands[1] = in_panels(constant(y.builder(), planes), width, direct.groups);
    operands.push_back(packed_taps);
  }
  return y.builder().add(WinogradConv(direct, tile, stores_planes), operands);
}

/// Merges groups of an integer convolution that are narrower than a vector, with block-diagonal weights.
/// Floats cannot be merged, because a NaN times zero would reach another group.
Term widen_groups(Term y, const Target& target) {
  const auto* convolution = y.made_by<Conv>();
  if (convolution == nullptr || is_float(y.dtype()) || !is_dense_product(y) ||
      constant_value(y.operand(1)) == nullptr)
    return {};
  const Term weights = y.operand(1);
  const std::int64_t columns = weights.dim(-1).value() / convolution->groups;
  const std::int64_t together =
      std::gcd(std::max<std::int64_t>(target.lanes(y.dtype()) / columns, 1), convolution->groups);
  if (together == 1) return {};

  const Shape window = part(weights.shape(), 0, weights.rank() - 2);
  const Term own = reshape(
      weights, joined(window, {1, weights.dim(-2), convolution->groups / together, together, columns}));
  const Term group_indices = iota(y.builder(), together);
  const Term is_own =
      equal(reshape(group_indices, {together, 1, 1, 1, 1}), reshape(group_indices, {together, 1}));
  const Term wide = reshape(select(is_own, own, scalar_like(own, 0)),
                            joined(window, {together * weights.dim(-2), weights.dim(-1)}));
  Conv joint = *convolution;
  joint.groups /= together;
  return y.builder().add(joint, {y.operand(0), passes::precomputed(wide)});
}

}  // namespace

bool is_dense_product(Term y) {
  const auto* convolution = y.made_by<Conv>();
  return y.made_by<Contraction>() != nullptr && y.operand(0).type().elements() != 0 &&
         y.operand(1).type().elements() != 0 && y.operand(1).made_by<Unpack>() == nullptr &&
         !has_filter_in_blocks(*y.value()->producer()) &&
         (convolution == nullptr || !convolution->is_depthwise(y.operand(1).shape()));
}

bool is_plain_product(Term y, const Target& target) {
  if (!is_dense_product(y) || !has_plain_steps(*y.value()->producer())) return false;
  // A vector that spans several groups needs a different factor for each, so a sliding window suits it
  // better.
  const std::int64_t columns = (y.dim(-1) / y.made_by<Contraction>()->column_groups()).constant().value_or(0);
  const std::int64_t lanes = target.lanes(y.dtype());
  const bool spans_groups = columns > 1 && columns < lanes && lanes % columns == 0;
  return !spans_groups || !fits_sliding_window(*y.value()->producer());
}

Term with_padded_depth(Term x, std::int64_t axis, std::int64_t groups, const Dim& count) {
  if (count == 0) return x;
  Shape shape = x.shape();
  shape[axis] = shape[axis] / groups;
  shape.insert(shape.begin() + axis, groups);
  const Term segments = placed(reshape(x, shape), axis + 1, 0, shape[axis + 1] + count);
  shape = x.shape();
  shape[axis] += groups * count;
  return reshape(segments, shape);
}

Term with_packed_weights(Term y, Term x, Term weights) {
  if (y.made_by<Conv>() == nullptr) return y.builder().add(y.value()->producer()->op(), {x, weights});
  Conv convolution = *y.made_by<Conv>();
  const Term padded = convolution.window.with_explicit_padding(x, scalar_like(x, 0));
  return y.builder().add(convolution, {padded, weights});
}

void choose_winograd(graph::Function& function, const Target& target) {
  // The algorithm saves multiplications at a cost in code, weights and scratch memory.
  if (target.is_microcontroller()) return;
  const auto choose = [&](Term y) -> Term {
    if (!is_plain_product(y, target)) return {};
    const std::optional<Tensor> sensitivities = winograd_sensitivities(*y.value()->producer());
    if (!sensitivities) return {};
    const Algorithm algorithm = choose_algorithm(target, *y.value()->producer(), true);
    if (!algorithm.tile.empty()) return by_winograd(y, algorithm, *sensitivities);
    return target.allows_bf16 ? Term() : packed_for_direct(y, target, algorithm.width);
  };
  passes::rewrite(function, {{"winograd", contraction, choose,
                              rounds("a patch that fails the guard is summed directly")}});
}

void pack_contractions(graph::Function& function, const Target& target) {
  const auto for_target = [&](auto replace) {
    return [&target, replace](Term y) { return replace(y, target); };
  };
  passes::rewrite(function, {{"widen-groups", contraction, for_target(widen_groups), exact}});
  make_operands_signed(function, target);
  passes::rewrite(function, {{"inner-products", contraction, for_target(as_inner_products),
                              rounds("only the order of the sum changes")},
                             {"widen-to-i16", contraction, for_target(widen_to_i16), exact},
                             {"pack", contraction, for_target(pack_directly), exact}});
}

}  // namespace ingot::cpu
