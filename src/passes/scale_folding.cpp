// Folds constant scales and shifts into the contraction before them. Batch normalisation lowers to just
// that, so it vanishes into the weights and the bias:
//
//   (x·w + b) * s + t   →   x·(w * s) + (b * s + t)
#include "ops/elementwise.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "passes/passes.hpp"
#include "passes/rewrite.hpp"

namespace ingot::passes {
namespace {

using namespace ops;

/// An operand, and a constant that varies along its last axis alone.
struct WithConstant {
  Term operand;
  Term constant;
};

/// Matches `function(operand, constant)` in either order, where nothing else uses the operand.
std::optional<WithConstant> match(const Function& function, Term y) {
  if (!function.made(y) || y.dtype() != arithmetic_dtype(y.dtype()) || !is_float(y.dtype()))
    return std::nullopt;
  for (const std::size_t side : {1, 0}) {
    const Term operand = y.operand(1 - side);
    const Term constant = y.operand(side);
    const bool is_row = constant.rank() == 0 || constant.type().elements() == constant.dim(-1);
    if (constant_value(constant) != nullptr && is_row && operand.type() == y.type() &&
        operand.has_one_use()) {
      return WithConstant{operand, constant};
    }
  }
  return std::nullopt;
}

bool has_constant_weights(Term y) {
  return y.made_by<Contraction>() != nullptr && constant_value(y.operand(1)) != nullptr;
}

std::optional<WithConstant> match_biased(Term y) {
  const auto biased = match(add, y);
  return biased && has_constant_weights(biased->operand) ? biased : std::nullopt;
}

Term scale_weights(Term y) {
  const auto scaled = match(multiply, y);
  if (!scaled || !has_constant_weights(scaled->operand)) return {};
  const auto [product, scale] = *scaled;
  const Term weights = product.operand(1) * reshape(scale, {scale.type().elements()});
  return y.builder().add(product.value()->producer()->op(), {product.operand(0), weights});
}

Term distribute_scale(Term y) {
  const auto scaled = match(multiply, y);
  const auto biased = scaled ? match_biased(scaled->operand) : std::nullopt;
  return biased ? biased->operand * scaled->constant + biased->constant * scaled->constant : Term();
}

Term merge_shifts(Term y) {
  const auto shifted = match(add, y);
  const auto biased = shifted ? match_biased(shifted->operand) : std::nullopt;
  return biased ? biased->operand + (biased->constant + shifted->constant) : Term();
}

}  // namespace

void fold_scales(graph::Function& function) {
  rewrite(function, {&fold_constant, &scale_weights, &distribute_scale, &merge_shifts});
}

}  // namespace ingot::passes
