// Requantization folding: shortens the arithmetic between an integer product and the next quantized value. A
// bias that is a whole number of quantization steps joins the integer sum, clamps become the limits of
// `requantize`, and each term of a sum is scaled once:
//
//   requantize(relu(sums * a + b + (q - z) * c) / s)   →   requantize(sums * (a/s) + q * (c/s) + d)
//
// That changes the rounding, so it is done only to values whose last bits no specification fixes.
#include <cmath>

#include "ir/ops/generators.hpp"
#include "transform/passes.hpp"
#include "transform/quantize/dequantized.hpp"
#include "transform/rewrite/weights.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using namespace wildcards;

/// Matches `function(operand, constant row)`, in either order unless `is_ordered`.
std::optional<WithConstant> match(Term y, const Function& function, bool is_ordered = false) {
  if (!function.made(y)) return std::nullopt;
  if (is_constant_row(y.operand(1))) return WithConstant{y.operand(0), y.operand(1)};
  if (!is_ordered && is_constant_row(y.operand(0))) return WithConstant{y.operand(1), y.operand(0)};
  return std::nullopt;
}

/// Returns the operand of `x` if `x` is a cast from integers, and otherwise a null term.
Term integers_in(Term x) {
  return x.made_by<Cast>() != nullptr && is_integer(x.operand(0).dtype()) ? x.operand(0) : Term();
}

const Condition scales_integers{"x is an integer, a and b are constant rows, and the result is f32",
                                [](const Match& found) {
                                  return is_integer(found[x].dtype()) && is_constant_row(found[a]) &&
                                         is_constant_row(found[b]) && found[a].dtype() == DType::f32;
                                }};

/// Rewrites `cast(x) * a + b` as `cast(x + b/a) * a`, if `x` is an integer product and `b/a` is whole.
Term absorb_bias(const Match& found) {
  Term sums = found[x];
  const auto corrected = match(sums, add);
  const auto* product = (corrected ? corrected->operand : sums).made_by<Contraction>();
  if (product == nullptr || !product->widens) return {};

  const Term steps = precomputed(cast(found[b], DType::f64) / cast(found[a], DType::f64));
  // The quotient must be whole to within two f32 roundings, and so small that no real model's sum wraps.
  const auto is_whole = [](double x) {
    return std::abs(x - std::round(x)) <= std::abs(x) * 0x1p-22 && std::abs(x) < 0x1p24;
  };
  if (!all_elements(steps, is_whole)) return {};
  const Term bias = cast(round(steps), DType::i32);
  sums = corrected ? corrected->operand + precomputed(corrected->constant + bias) : sums + precomputed(bias);
  return cast(sums, DType::f32) * found[a];
}

/// Whether a value derives from a sum or a composite, whose rounding is up to the implementation.
bool is_inexact(Term x) {
  const auto passes_on = [](Term y, Term operand) {
    return (y.made_by<Elementwise>() != nullptr || y.made_by<Movement>() != nullptr) &&
           constant_value(operand) == nullptr;
  };
  return std::ranges::any_of(upstream_of(x, 32, passes_on), [](Term each) {
    return each.made_by<Reduction>() != nullptr || each.made_by<Composite>() != nullptr;
  });
}

/// A constant factor, kept as a fraction so that the division comes last, as in the operators' definitions.
struct Ratio {
  Term numerator;
  Term denominator;

  Term value() const { return precomputed(numerator / denominator); }
};

/// Moves a positive constant factor or divisor from `x` into `ratio`. Returns whether it did. Both sides of
/// the ratio stay within 2^±60, so that their quotient neither overflows nor underflows.
bool peel_scale(Term& x, Ratio& ratio) {
  const auto scaled = divide.made(x) ? match(x, divide, true) : match(x, multiply);
  const auto is_in_safe_range = [](double scale) { return scale > 0x1p-60 && scale < 0x1p60; };
  if (!scaled || !all_elements(scaled->constant, is_in_safe_range)) return false;
  Term& ratio_term = divide.made(x) ? ratio.denominator : ratio.numerator;
  const Term product = precomputed(ratio_term * scaled->constant);
  if (!all_elements(product, is_in_safe_range)) return false;
  ratio_term = product;
  x = scaled->operand;
  return true;
}

/// Moves a clamp from `x` into the limits of `op`. Returns whether it could.
bool peel_clamp(Term& x, Requantize& op, const Ratio& ratio, Term zero) {
  auto clamped = maximum.made(x) ? match(x, maximum) : match(x, minimum);
  if (relu.made(x)) clamped = {x.operand(0), scalar_like(x, 0)};
  if (!clamped) return false;
  const Term limit = precomputed(x.builder().add(op, {clamped->constant, ratio.value(), zero}));
  const Integers limits = constant_value(limit)->integers();
  if (limits.empty() || std::ranges::min(limits) != std::ranges::max(limits)) return false;
  (minimum.made(x) ? op.high : op.low) = limits.front();
  x = clamped->operand;
  return true;
}

/// A linear combination: terms with constant factors, plus a constant.
class LinearSum {
 public:
  LinearSum(Term x, const Ratio& ratio) { collect(x, ratio, 0); }

  /// Returns the operand and the multiplier of a `requantize` that computes the sum.
  WithConstant operands() {
    if (terms_.size() == 1 && !shift_) return terms_.front();
    Term sum;
    for (auto [x, factor] : terms_) {
      // Merge the constant that is added before the cast into the one that is added after it.
      const auto corrected = shift_ && integers_in(x) ? match(x.operand(0), add) : std::nullopt;
      if (corrected && corrected->operand.made_by<Contraction>() != nullptr) {
        add_constant(cast(corrected->constant, DType::f32) * factor);
        x = cast(corrected->operand, DType::f32);
      }
      if (!is_all(factor, 1)) x = x * factor;
      sum = sum ? sum + x : x;
    }
    return {shift_ ? sum + shift_ : sum, scalar_like(sum, 1)};
  }

  /// If the sum plus `zero` equals an existing quantized value, returns that value, and otherwise a null
  /// term.
  Term as_quantized(Term zero) const {
    const Term integers = terms_.size() == 1 ? integers_in(terms_.front().operand) : Term();
    const auto offset = splat_value(zero);
    const bool is_same = integers && integers.dtype() == zero.dtype() && !is_narrow(integers.dtype()) &&
                         offset && is_all(terms_.front().constant, 1) &&
                         (shift_ ? is_all(shift_, -*offset) : offset == 0);
    return is_same ? integers : Term();
  }

 private:
  void add_constant(Term row) { shift_ = precomputed(shift_ ? shift_ + row : row); }

  void collect(Term x, Ratio ratio, int depth) {
    constexpr int deepest = 8;
    if (depth < deepest && (x.has_one_use() || is_lowered_dequantize(x))) {
      if (peel_scale(x, ratio)) return collect(x, ratio, depth + 1);
      if (const auto shifted = add.made(x) ? match(x, add) : match(x, subtract, true)) {
        add_constant((add.made(x) ? shifted->constant : negate(shifted->constant)) * ratio.value());
        return collect(shifted->operand, ratio, depth + 1);
      }
      if (add.made(x)) {
        for (const Term operand : x.operands()) collect(operand, ratio, depth + 1);
        return;
      }
    }
    terms_.push_back({x, ratio.value()});
  }

  std::vector<WithConstant> terms_;
  Term shift_;
};

Term merge_into_requantize(Term y) {
  Requantize op = *y.made_by<Requantize>();
  Term x = y.operand(0);
  const Term zero = y.operand(2);
  if (splat_value(y.operand(1)) != 1 || !is_constant_row(zero) || !is_inexact(x)) return {};

  Ratio ratio{y.operand(1), y.operand(1)};
  while (x.has_one_use() && (peel_scale(x, ratio) || peel_clamp(x, op, ratio, zero))) {
  }
  if (x.value() == y.operand(0).value()) return {};

  LinearSum sum(x, ratio);
  if (Term integers = sum.as_quantized(zero)) {
    const Requantize whole(op.to);
    if (op.low != whole.low) integers = maximum(integers, scalar_of(y.builder(), op.low, op.to));
    if (op.high != whole.high) integers = minimum(integers, scalar_of(y.builder(), op.high, op.to));
    return integers;
  }
  const auto [operand, multiplier] = sum.operands();
  return y.builder().add(op, {operand, multiplier, zero});
}

}  // namespace

const Rules rescale_rules{
    {"absorb-bias", operation<Cast>({x}) * a + b, absorb_bias,
     rounds("b / a is whole to within two roundings"), scales_integers},
    {"merge-into-requantize", operation<Requantize>({x}), merge_into_requantize,
     rounds("x derives from a sum or a composite, whose last bits no specification fixes")},
};

void merge_rescales(graph::Function& function) { rewrite(function, rescale_rules); }

}  // namespace ingot::passes
