// Mixed precision: rounds the operands of f32 contractions to bf16, of which a register tile multiplies two
// per step. Sums stay in f32.
//
//   matmul(x, w)   =>   matmul(cast<bf16>(x), cast<bf16>(w)), widening to f32
//
// A cast fuses into its producer's kernel only if it is the only reader. So a convolution's input is rounded
// for its elementwise readers too, such as a residual sum, because a second copy of a feature map costs much
// compared with the work on it.
#include "backend/cpu/passes/packing.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/generators.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;

/// Whether `x` is an argument, such as an input of the program, or a view of one.
bool is_view_of_input(Term x) {
  while (x.made_by<Movement>() != nullptr && x.operands().size() == 1) x = x.operand(0);
  return x.value()->producer() == nullptr;
}

/// Whether the pass rounds `y`: a product in f32 whose weights, in f32 or bf16, are constants, or inputs as
/// in training.
bool is_rounded(Term y, const Target& target) {
  if (!is_plain_product(y, target) || y.dtype() != DType::f32) return false;
  const Term weights = y.operand(1);
  return (weights.dtype() == DType::f32 || weights.dtype() == DType::bf16) &&
         (constant_value(weights) != nullptr || is_view_of_input(weights));
}

/// Makes all readers of `x` use its rounded value, if each is elementwise or a convolution that will round
/// it.
void round_at_source(Term x, const Target& target) {
  graph::Node* source = x.value()->producer();
  const std::vector<graph::Use> uses = x.value()->uses();
  const auto can_take = [&](const graph::Use& use) {
    return use.node->as<Elementwise>() != nullptr ||
           (use.node->as<Conv>() != nullptr && is_rounded(x.builder().term(use.node->result()), target));
  };
  if (source == nullptr || x.made_by<Cast>() != nullptr || !std::ranges::all_of(uses, can_take)) return;
  graph::Builder builder(*std::next(source->position()));
  builder.origins = source->origins;
  const Term rounded = widened(cast(builder.term(x.value()), DType::bf16));
  for (const auto& [reader, operand] : uses) reader->set_operand(operand, rounded.value());
}

Term rounded(Term x) {
  const bool is_already = x.made_by<Cast>() != nullptr && x.operand(0).dtype() == DType::bf16;
  return is_already ? x.operand(0) : cast(x, DType::bf16);
}

}  // namespace

void multiply_in_bf16(graph::Function& function, const Target& target) {
  graph::for_each_block(*function.body, [&](graph::Block& block) {
    for (graph::Node& node : block.nodes()) {
      graph::Builder builder(node);
      if (node.as<Conv>() != nullptr && is_rounded(builder.term(node.result()), target))
        round_at_source(builder.term(node.operand(0)), target);
    }
  });
  const auto in_bf16 = [&](Term y) {
    return is_rounded(y, target) ? contract(y, rounded(y.operand(0)), rounded(y.operand(1)), true) : Term();
  };
  passes::rewrite(function, {{"multiply-in-bf16", passes::wildcards::contraction, in_bf16,
                              passes::rounds("the user asked for bf16")}});
}

}  // namespace ingot::cpu
