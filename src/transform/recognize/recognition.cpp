// Idiom recognition: finds the composite operators that a model writes out, so that each gets its best
// lowering or a kernel of its own. For example,
//
//   e = exp(x - reduce_max(x));  e / reduce_sum(e)   →   softmax(x)
//
// The rewriter visits operands first, so a layer norm has already become `rms_norm(x - mean)` when its own
// rule is tried.
#include <cmath>
#include <numbers>

#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/recognize/scores.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using namespace wildcards;

Pattern sum_of(const Pattern& terms) { return operation<Reduce>({terms}, summing); }

const Pattern peak = operation<Reduce>({x}, maximizing);
const Pattern exponentials = exp(x - peak);
const Pattern gelu_by_tanh = operation<Gelu>({x}, true);
const double tanh_slope = std::sqrt(2 / std::numbers::pi);

const Integers& axes_of(Term reduction) { return reduction.made_by<Reduce>()->axes; }

/// Returns the first axis of a sum, if the sum takes all axes from there on and `share` makes it their mean.
std::optional<std::int64_t> first_averaged_axis(Term total, double share) {
  const Integers& axes = axes_of(total);
  const auto count = product(permuted(total.operand(0).shape(), axes)).constant();
  const bool is_mean = count && nearly_equal(share * static_cast<double>(*count), 1, total.dtype());
  if (!is_mean || axes.empty() || axes != count_from(axes.front(), total.rank())) return std::nullopt;
  return axes.front();
}

Term as_softmax(const Match& found) {
  const Integers& axes = axes_of(found[sum_of(exponentials)]);
  return axes.size() == 1 && axes == axes_of(found[peak]) ? softmax(found[x], axes.front()) : Term();
}

Term as_rms_norm(const Match& found) {
  const auto axis = first_averaged_axis(found[sum_of(x * x)], found.number(c));
  return axis ? rms_norm(found[x], *axis, found.number(d)) : Term();
}

Term as_layer_norm(const Match& found) {
  const RmsNorm& norm = *found.root().made_by<RmsNorm>();
  const bool is_centred = found[x].shape() == found.root().shape() &&
                          first_averaged_axis(found[sum_of(x)], found.number(c)) == norm.axis;
  return is_centred ? layer_norm(found[x], norm.axis, norm.epsilon) : Term();
}

constexpr Exactness same_function =
    rounds("the composite's lowering overflows and cancels no more than this");

}  // namespace

const Rules recognition_rules{
    {"gelu", approximately(0.5 * x * (1 + erf(x / std::numbers::sqrt2))), operation<Gelu>({x}),
     same_function},
    {"gelu-by-tanh", approximately(0.5 * x * (1 + tanh(tanh_slope * (x + 0.044715 * x * x * x)))),
     gelu_by_tanh, same_function},
    {"gelu-by-tanh-factored", approximately(0.5 * x * (1 + tanh(tanh_slope * x * (1 + 0.044715 * x * x)))),
     gelu_by_tanh, same_function},
    {"silu", approximately(x * sigmoid(x)), operation<Silu>({x}), same_function},
    {"softmax", approximately(exponentials / sum_of(exponentials)), as_softmax, same_function},
    {"rms-norm", approximately(x / sqrt(sum_of(x * x) * c + d)), as_rms_norm, same_function},
    {"layer-norm", approximately(operation<RmsNorm>({x - sum_of(x) * c})), as_layer_norm, same_function},
    {"attention", operation<MatMul>({a, b}), recognize_attention,
     rounds("only moderate scales cross the product, and masks keep their meaning")},
    {"relative-positions", operation<Attention>(), index_masks_by_distance, exact},
};

void recognize_composites(graph::Function& function) { rewrite(function, recognition_rules); }

}  // namespace ingot::passes
