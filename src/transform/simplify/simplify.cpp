// Algebraic simplification: peephole rules, which the rewriter applies until none is left. For example,
//
//   power(negate(negate(x)) * 1, 2) / 4   →   x * x * 0.25
//
// Identities of real numbers that fail in IEEE arithmetic are absent: `x * 0` is NaN for an infinite `x`, and
// `x + 0` turns -0 into +0.
#include <cmath>

#include "ir/ops/broadcasting.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/masks.hpp"
#include "transform/rewrite/weights.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using namespace wildcards;

const Condition x_is_integer{"x is an integer",
                             [](const Match& found) { return is_integer(found[x].dtype()); }};
const Condition x_is_boolean{"x is boolean",
                             [](const Match& found) { return found[x].dtype() == DType::boolean; }};

/// Allows `x / c` to become `x * (1 / c)` only if the reciprocal is exact and normal. `floor(x / 3)` needs
/// the exact quotient, and a subnormal reciprocal might be flushed to zero.
const Condition has_exact_reciprocal{
    "c is a power of two whose reciprocal the float dtype holds", [](const Match& found) {
      const double reciprocal = 1 / found.number(c);
      int exponent = 0;
      return is_float(found[x].dtype()) && std::abs(std::frexp(found.number(c), &exponent)) == 0.5 &&
             std::isnormal(static_cast<float>(reciprocal)) &&
             Tensor::of_reals(found[x].dtype(), {}, {reciprocal}).reals().front() == reciprocal;
    }};

/// Replaces a comparison of positions by its outcome, if that is the same everywhere. Exporters write a mask
/// that hides nothing as `position >= 0`.
Term decide_comparison(Term y) {
  const auto step = contains(y.shape(), 0) ? std::nullopt : as_step(y, symbolic_index(y.shape()));
  const auto truth = step ? step->uniform() : std::nullopt;
  return truth ? scalar_like(y, *truth) : Term();
}

/// Rewrites `f(broadcast(x))` as `broadcast(f(x))`, which computes each distinct element once.
Term postpone_broadcast(Term y) {
  if (std::ranges::none_of(y.operands(), is_plain_broadcast)) return {};
  const auto source = [](Term operand) { return is_plain_broadcast(operand) ? operand.operand(0) : operand; };
  return with_operands(y, mapped(y.operands(), source));
}

Term drop_empty_parts(Term y) {
  const std::int64_t axis = y.made_by<Concat>()->axis;
  Terms parts = y.operands();
  if (std::erase_if(parts, [&](Term part) { return part.dim(axis) == 0; }) == 0 || parts.empty()) return {};
  return reshape(concat(parts, axis), y.shape());
}

/// Rewrites a transpose as a reshape if it moves only axes of extent 1, and so moves no data.
Term transpose_to_reshape(Term y) {
  Integers moved = y.made_by<Transpose>()->permutation;
  std::erase_if(moved, [&](std::int64_t axis) { return y.operand(0).dim(axis) == 1; });
  return std::ranges::is_sorted(moved) ? reshape(y.operand(0), y.shape()) : Term();
}

/// Rewrites a gather along the last axis as a slice and a broadcast, if its positions are evenly spaced and
/// equally often repeated, like the 0, 0, 1, 1, 2, 2 of an upsampling. A kernel then shuffles instead of
/// gathering.
Term gather_to_slice(Term y) {
  const Term source = y.operand(0);
  const std::int64_t axis = y.made_by<Gather>()->axis;
  const Tensor* known = constant_value(y.operand(1));
  if (known == nullptr || known->shape().size() != 1 || known->elements() < 2 || axis != y.rank() - 1)
    return {};
  const Integers positions = known->integers();
  const std::int64_t count = std::ssize(positions);
  const std::int64_t first = positions.front();
  const auto [lowest, highest] = std::ranges::minmax(positions);
  const std::int64_t repeats = std::ranges::count(positions, first);
  if (lowest < 0 || !surely_at_most(highest, source.dim(axis) - 1) || count % repeats != 0) return {};
  const std::int64_t step = repeats < count ? positions[repeats] - first : 1;
  for (std::int64_t i = 0; i < count; ++i) {
    if (positions[i] != first + (i / repeats * step)) return {};
  }
  const Term distinct = slice(source, axis, first, count / repeats, step);
  const Term repeated =
      broadcast(reshape(distinct, joined(distinct.shape(), {1})), joined(distinct.shape(), {repeats}));
  return reshape(repeated, y.shape());
}

}  // namespace

const Rules algebra_rules{
    {"fold-again", x, fold_again, exact},

    {"add-negative-zero", x + -0.0, x, exact},
    {"add-zero", x + 0, x, exact, x_is_integer},
    {"add-zero-to-sum", contraction + 0, contraction, rounds("a sum is -0 only where it underflows")},
    {"subtract-zero", x - 0, x, exact},
    {"multiply-by-one", x * 1, x, exact},
    {"divide-by-one", x / 1, x, exact},
    {"divide-by-power-of-two", x / c, x * (1 / c), exact, has_exact_reciprocal},

    {"first-power", power(x, 1), x, exact},
    {"square", power(x, 2), x * x, rounds("the product is correctly rounded")},
    {"cube", power(x, 3), x * x * x, rounds("x * x overflows only if the cube does")},

    {"double-negation", negate(negate(x)), x, exact},
    {"double-complement", bit_not(bit_not(x)), x, exact},
    {"repeated-relu", relu(relu(x)), relu(x), exact},
    {"repeated-absolute", absolute(absolute(x)), absolute(x), exact},

    {"and-true", x & 1, x, exact, x_is_boolean},
    {"select-true", ops::select(1, a, b), a, exact},
    {"select-false", ops::select(0, a, b), b, exact},
    {"decide-less", less(x, b), decide_comparison, exact, x_is_integer},
    {"decide-less-equal", less_equal(x, b), decide_comparison, exact, x_is_integer},

    {"postpone-broadcast", family<Elementwise>("elementwise"), postpone_broadcast, exact},
    {"drop-empty-parts", operation<Concat>(), drop_empty_parts, exact},
};

const Rules reshape_rules{
    {"fold-again", x, fold_again, exact},
    {"transpose-to-reshape", operation<Transpose>({x}), transpose_to_reshape, exact},
    {"gather-to-slice", operation<Gather>(), gather_to_slice, exact},
};

void simplify_algebra(graph::Function& function) { rewrite(function, algebra_rules); }

void simplify(graph::Function& function) {
  rewrite(function, algebra_rules);
  rewrite(function, reshape_rules);
}

}  // namespace ingot::passes
