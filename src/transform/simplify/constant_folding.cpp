// Constant folding. A node whose operands are all constants becomes a strided view of one if it only moves
// elements, and otherwise the interpreter computes it:
//
//   x * sqrt(transpose({{1, 4}, {9, 16}}))   →   x * {{1, 3}, {2, 4}}
//
// A result that is much larger than its operands is left to run time, so that neither a broadcast nor a
// widened weight enlarges the module.
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/quantization.hpp"
#include "ir/ops/random.hpp"
#include "transform/fuse/fusibility.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {
namespace {

bool is_worth_storing(Term result, const std::vector<Tensor>& operands) {
  constexpr std::int64_t free_bytes = 1 << 16;
  // Padding a weight of few columns to a whole panel can multiply its size.
  const std::int64_t growth = result.made_by<ops::Pad>() != nullptr ? 64 : 2;
  std::int64_t stored = 0;
  for (const Tensor& operand : operands) stored += operand.is_splat() ? 0 : operand.bytes();
  return result.type().bytes().value() <= free_bytes + (growth * stored);
}

}  // namespace

Term fold_constant(Term term) {
  const graph::Op& op = term.value()->producer()->op();
  if (term.made_by<ops::Constant>() != nullptr || unpacks(*term.value()->producer())) return {};
  if (term.made_by<ops::RandomKey>() != nullptr) return {};
  // Later passes compute directly on quantized weights of up to 16 bits.
  if (term.made_by<ops::Dequantize>() != nullptr && size_of(term.operand(0).dtype()) <= 2) return {};
  std::vector<Tensor> operands;
  for (const Term operand : term.operands()) {
    const Tensor* value = ops::constant_value(operand);
    if (value == nullptr) return {};
    operands.push_back(*value);
  }
  if (const Term view = fold_again(term)) return view;
  if (!to_integers(graph::dims_of(*op)) || !is_worth_storing(term, operands)) return {};

  // A reshape of strided data is a plain copy, which is far quicker than a kernel's divisions.
  if (term.made_by<ops::Reshape>() != nullptr) {
    return ops::constant(term.builder(),
                         {term.dtype(), *to_integers(term.shape()), operands[0].dense().storage()});
  }
  return unless_it_fails(
      [&] { return ops::constant(term.builder(), interpreter::apply_operator(op, operands).front()); });
}

Term folded(Term term) {
  const Term constant = fold_constant(term);
  return constant ? constant : term;
}

void fold_constants(graph::Function& function) { rewrite(function, {constant_folding}); }

}  // namespace ingot::passes
