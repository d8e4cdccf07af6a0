// Constant folding. A node whose operands are all constants becomes a view of one if it can, and otherwise
// is run by the interpreter. A result much larger than its operands is left to run time, so that neither a
// broadcast nor a widened weight swells the module.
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
  constexpr std::int64_t always = 1 << 16;
  // Padding that fills a packed weight's last panel may multiply a narrow one.
  const std::int64_t growth = result.made_by<ops::Pad>() != nullptr ? 64 : 2;
  std::int64_t stored = 0;
  for (const Tensor& operand : operands) stored += operand.is_splat() ? 0 : operand.bytes();
  return result.type().bytes().value() <= always + (growth * stored);
}

}  // namespace

Term fold_constant(Term term) {
  const graph::Op& op = term.value()->producer()->op();
  if (term.made_by<ops::Constant>() != nullptr || unpacks(*term.value()->producer())) return {};
  if (term.made_by<ops::RandomKey>() != nullptr) return {};
  // Later passes compute on short codes.
  if (term.made_by<ops::Dequantize>() != nullptr && size_of(term.operand(0).dtype()) <= 2) return {};
  std::vector<Tensor> operands;
  for (const Term operand : term.operands()) {
    const Tensor* value = ops::constant_value(operand);
    if (value == nullptr) return {};
    operands.push_back(*value);
  }
  if (const Term folded = op->fold(term.builder(), term.operands(), term.type())) return folded;
  if (!to_integers(graph::dims_of(*op)) || !is_worth_storing(term, operands)) return {};

  // A reshape of strided data is a plain copy, which is far quicker than a kernel's divisions.
  if (term.made_by<ops::Reshape>() != nullptr) {
    return ops::constant(term.builder(),
                         {term.dtype(), *to_integers(term.shape()), operands[0].dense().storage()});
  }
  try {
    return ops::constant(term.builder(), interpreter::apply_operator(op, operands).front());
  } catch (const InternalError&) {
    throw;
  } catch (const Error&) {
    return {};  // it fails at run time, if it is ever reached
  }
}

void fold_constants(graph::Function& function) { rewrite(function, {&fold_constant}); }

}  // namespace ingot::passes
