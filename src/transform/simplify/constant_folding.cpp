// Constant folding. A node whose operands are all constants becomes a strided view of one if it only moves
// elements, and otherwise the interpreter computes it:
//
//   x * sqrt(transpose({{1, 4}, {9, 16}}))   →   x * {{1, 3}, {2, 4}}
//
// A result that is much larger than its operands is left to run time, so that neither a broadcast nor a
// widened weight enlarges the module. It is *deferred*: if a later node combines it with a constant that is
// at least as large as that node's result, the whole subgraph folds. So a low-rank adapter (LoRA) is merged,
// although the product alone is not stored:
//
//   x · (w + a · b)   →   x · w'
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/blocks/block_product.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/quantization.hpp"
#include "ir/ops/random.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"
#include "transform/simplify/constant_product.hpp"

namespace ingot::passes {
namespace {

bool is_constant_term(Term x) { return ops::constant_value(x) != nullptr; }

/// Whether the operator of `x` may be evaluated at compile time, given its operands' values.
bool may_fold(Term x) {
  const graph::Node* node = x.value()->producer();
  if (node == nullptr || !is_computed(*node) || unpacks(*node)) return false;
  if (x.made_by<ops::Constant>() != nullptr || x.made_by<ops::RandomKey>() != nullptr) return false;
  // The interpreter would hold all the terms of a block product's sums at once.
  if (x.made_by<ops::BlockProduct>() != nullptr) return false;
  // Later passes compute directly on quantized weights of up to 16 bits.
  return x.made_by<ops::Dequantize>() == nullptr || size_of(x.operand(0).dtype()) > 2;
}

bool has_fixed_dims(Term x) {
  return x.type().bytes().is_constant() && to_integers(graph::dims_of(*x.value()->producer()->op()));
}

/// Returns the bytes that the constants among the operands of `x` take in a module.
std::int64_t stored_bytes(Term x) {
  std::int64_t bytes = 0;
  for (const Term operand : x.operands()) {
    const Tensor* value = ops::constant_value(operand);
    if (value != nullptr && !value->is_splat()) bytes += value->bytes();
  }
  return bytes;
}

bool is_worth_storing(Term result) {
  constexpr std::int64_t free_bytes = 1 << 16;
  // Padding a weight of few columns to a whole panel can multiply its size.
  const std::int64_t growth = result.made_by<ops::Pad>() != nullptr ? 64 : 2;
  return result.type().bytes().value() <= free_bytes + (growth * stored_bytes(result));
}

/// Whether `x` is a constant, or follows from constants in a few steps whose results have at most
/// `most_bytes`.
bool is_computable(Term x, std::int64_t most_bytes, int steps = 6) {
  if (is_constant_term(x)) return true;
  return steps > 0 && may_fold(x) &&
         std::ranges::all_of(x.operands(),
                             [&](Term operand) { return is_computable(operand, most_bytes, steps - 1); }) &&
         has_fixed_dims(x) && x.type().bytes().value() <= most_bytes;
}

/// Whether `x` can replace its constant operands without enlarging the module, and the rest are deferred
/// constants. Those may be twice as large, as an f32 update of f16 weights is.
bool absorbs_deferred(Term x) {
  const std::int64_t stored = stored_bytes(x);
  // A weight that has other readers stays in the module.
  const auto is_shared_weight = [&](Term operand) {
    return is_constant_term(operand) && !operand.has_one_use() && operand.type().bytes() == x.type().bytes();
  };
  return stored > 0 && std::ranges::none_of(x.operands(), is_shared_weight) && is_computable(x, 2 * stored) &&
         x.type().bytes().value() <= stored;
}

Tensor computed_value(Term x) {
  if (const Tensor* value = ops::constant_value(x)) return *value;
  const std::vector<Tensor> operands = mapped(x.operands(), computed_value);
  // A reshape of strided data is a plain copy, which is far quicker than a kernel's divisions.
  if (x.made_by<ops::Reshape>() != nullptr)
    return {x.dtype(), *to_integers(x.shape()), operands[0].dense().storage()};
  if (x.made_by<ops::MatMul>() != nullptr) {
    if (const auto product = multiply_constants(operands[0], operands[1], x.dtype())) return *product;
  }
  return interpreter::apply_operator(x.value()->producer()->op(), operands).front();
}

}  // namespace

Term fold_constant(Term term) {
  if (!may_fold(term)) return {};
  if (std::ranges::all_of(term.operands(), is_constant_term)) {
    if (const Term view = fold_again(term)) return view;
    if (!has_fixed_dims(term) || !is_worth_storing(term)) return {};
  } else if (!absorbs_deferred(term)) {
    return {};
  }
  return unless_it_fails([&] { return ops::constant(term.builder(), computed_value(term)); });
}

Term folded(Term term) {
  const Term constant = fold_constant(term);
  return constant ? constant : term;
}

void fold_constants(graph::Function& function) { rewrite(function, {constant_folding}); }

}  // namespace ingot::passes
