// Prepares contractions for the register tile. The second operand is packed in the order in which the tile
// reads it: at compile time if it is a constant, and otherwise by whichever kernel makes it. A direct
// convolution's padding becomes a `pad` of its input, so that the tile's inner loop has no conditions.
#include <numeric>
#include <utility>

#include "cpu/algorithm.hpp"
#include "cpu/schedules.hpp"
#include "interpreter/interpreter.hpp"
#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/matmul.hpp"
#include "ops/movement.hpp"
#include "ops/winograd.hpp"
#include "passes/rewrite.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;

bool needs_packing(Term y) {
  const auto* convolution = y.made_by<Conv>();
  return y.made_by<Contraction>() != nullptr && is_float(y.dtype()) && !is_narrow_float(y.dtype()) &&
         y.operand(0).type().elements() != 0 && y.operand(1).type().elements() != 0 &&
         y.operand(1).made_by<Unpack>() == nullptr &&
         (convolution == nullptr || !convolution->is_depthwise(y.operand(1).shape()));
}

Term in_panels(Term weights, std::int64_t width, std::int64_t groups) {
  return weights.builder().add(Unpack(weights.dim(-1), groups), {pack(weights, width, groups)});
}

Term directly(Term y, std::int64_t width) {
  const Term weights = in_panels(y.operand(1), width, y.made_by<Contraction>()->column_groups());
  const auto* convolution = y.made_by<Conv>();
  if (convolution == nullptr) return y.builder().add(y.value()->producer()->op(), {y.operand(0), weights});
  Window window = convolution->window;
  const auto take = [](Shape& amounts) {
    return joined(joined({0}, std::exchange(amounts, Shape(amounts.size(), 0))), {0});
  };
  const Term padded = pad(y.operand(0), take(window.before), take(window.after), scalar_like(y, 0));
  return conv(padded, weights, window, convolution->groups);
}

Tensor transform_weights(const Tensor& weights, const Integers& tile) {
  const Integers points = points_for(weights.type().shape, tile);
  const Tensor matrix = winograd_matrix(points, tile, weights.dtype());
  const std::int64_t taps = matrix.shape()[1];
  const Tensor rows(weights.dtype(), {taps, weights.elements() / taps}, weights.dense().storage());
  return {weights.dtype(), joined(points, part(weights.shape(), points.size(), points.size() + 2)),
          interpreter::apply_operator(std::make_shared<MatMul>(), {matrix, rows}).front().storage()};
}

Term by_winograd(Term y, const Algorithm& algorithm) {
  const Conv& direct = *y.made_by<Conv>();
  const auto& [tile, width, stores_planes] = algorithm;
  const Term taps = y.operand(1);
  const Term weights = stores_planes ? constant(y.builder(), transform_weights(*constant_value(taps), tile))
                                     : move_axis(taps, taps.rank() - 2, 0);
  return y.builder().add(WinogradConv(direct, tile, stores_planes),
                         {y.operand(0), in_panels(weights, width, direct.groups)});
}

/// Joins groups that are narrower than a vector, with zeros for the weights between them. Like Winograd's
/// algorithm, that lets a NaN reach outputs which do not depend on it.
Term widen_groups(Term y, const Target& target) {
  const auto* convolution = y.made_by<Conv>();
  if (convolution == nullptr || !needs_packing(y) || constant_value(y.operand(1)) == nullptr) return {};
  const Term weights = y.operand(1);
  const std::int64_t columns = weights.dim(-1).value() / convolution->groups;
  const std::int64_t together =
      std::gcd(std::max<std::int64_t>(target.lanes(y.dtype()) / columns, 1), convolution->groups);
  if (together == 1) return {};

  const Shape window = part(weights.shape(), 0, weights.rank() - 2);
  const Term own = reshape(
      weights, joined(window, {1, weights.dim(-2), convolution->groups / together, together, columns}));
  const Term numbers = iota(y.builder(), together);
  const Term is_own = equal(reshape(numbers, {together, 1, 1, 1, 1}), reshape(numbers, {together, 1}));
  const Term wide = reshape(select(is_own, own, scalar_like(own, 0)),
                            joined(window, {together * weights.dim(-2), weights.dim(-1)}));
  return conv(y.operand(0), constant(y.builder(), *interpreter::evaluate_constant(wide.value())),
              convolution->window, convolution->groups / together);
}

}  // namespace

void choose_winograd(graph::Function& function, const Target& target) {
  const auto choose = [&](Term y) -> Term {
    if (!needs_packing(y) || !has_winograd_tiles(*y.value()->producer())) return {};
    const Algorithm algorithm = choose_algorithm(target, *y.value()->producer(), true);
    return algorithm.tile.empty() ? directly(y, algorithm.width) : by_winograd(y, algorithm);
  };
  passes::rewrite(function, {[&](Term y) { return widen_groups(y, target); }, choose});
}

void pack_contractions(graph::Function& function, const Target& target) {
  passes::rewrite(function, {[&](Term y) -> Term {
                    if (!needs_packing(y)) return {};
                    return directly(y, choose_algorithm(target, *y.value()->producer(), false).width);
                  }});
}

}  // namespace ingot::cpu
