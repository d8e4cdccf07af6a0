// Layout propagation by transpose sinking. Convolutions and pools are channels-last, so an importer wraps
// those of a channels-first model in transposes. This pass sinks each transpose past the operators that work
// in any order of axes, until it meets its inverse and both cancel:
//
//   conv(to_nhwc(relu(to_nchw(conv(x, v)))), w)   →   conv(relu(conv(x, v)), w)
//
// One traversal is enough, since a node's operands are rewritten first.
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/weights.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using namespace wildcards;

double size(Term x) { return static_cast<double>(estimate(x.type().elements())); }

/// Returns the operands of `y` with the inverse permutation applied, if that saves more data movement than it
/// adds.
std::optional<Terms> untransposed_operands(Term y, const Integers& permutation) {
  Terms operands = y.operands();
  double saved = 0;
  for (const Term operand : operands) {
    if (const auto* other = operand.made_by<Transpose>();
        other != nullptr && other->permutation == permutation) {
      saved += size(operand);
    } else if (constant_value(operand) == nullptr && operand.rank() != 0) {
      if (2 * size(operand) > size(y)) return std::nullopt;
      saved -= size(operand);
    }
  }
  // Without a strict gain, the transposes that this adds would themselves be sunk, without end.
  if (saved <= 0) return std::nullopt;
  for (Term& operand : operands) {
    if (operand.rank() != 0) operand = transpose(with_rank(operand, y.rank()), inverse(permutation));
  }
  return operands;
}

/// Applies the operator of `y` to `x` in place of `transpose(x, permutation)`. Returns a null term if it
/// cannot.
Term compute_before(Term y, Term x, const Integers& permutation) {
  const auto undo = [&](const Shape& axes) { return permuted(axes, inverse(permutation)); };
  if (y.made_by<Elementwise>() != nullptr) {
    const auto operands = untransposed_operands(y, permutation);
    return operands ? with_operands(y, *operands) : Term();
  }
  if (const auto* op = y.made_by<Concat>()) {
    const auto parts = untransposed_operands(y, permutation);
    return parts ? concat(*parts, permutation[op->axis]) : Term();
  }
  if (const auto* op = y.made_by<Reduce>()) return reduce(op->how, x, permuted(permutation, op->axes));
  if (const auto* op = y.made_by<Slice>())
    return slice(x, undo(op->starts), undo(op->steps), undo(op->shape));
  if (const auto* op = y.made_by<Pad>()) return pad(x, undo(op->before), undo(op->after), y.operand(1));
  if (const auto* op = y.made_by<Broadcast>()) return broadcast(x, undo(op->shape));
  if (const auto* op = y.made_by<Gather>(); op != nullptr && y.operand(1).rank() == 1) {
    return gather(x, y.operand(1), permutation[op->axis], op->wraps);
  }
  return {};
}

/// Rewrites `f(transpose(x))` as `transpose(f(x))`, with the attributes of `f` permuted to match.
Term sink_transpose(Term y) {
  for (const Term operand : y.operands()) {
    const auto* transposing = operand.made_by<Transpose>();
    if (transposing == nullptr || operand.rank() != y.rank()) continue;
    if (const Term inner = compute_before(y, operand.operand(0), transposing->permutation))
      return transpose(inner, transposing->permutation);
  }
  return {};
}

/// Pools a channels-first tensor where it lies, with each of its planes as an image of one channel. That
/// needs lines that fill a vector about as well as the channels would, and no other reader of the transpose.
Term pool_each_plane(Term y) {
  constexpr std::int64_t long_line = 16;
  const Term transposed = y.operand(0);
  const Integers& permutation = transposed.made_by<Transpose>()->permutation;
  const std::int64_t channels = estimate(y.dim(-1));
  const bool is_needed = std::ranges::any_of(transposed.value()->uses(), [](const graph::Use& use) {
    return use.node->as<Pool>() == nullptr && use.node->as<Transpose>() == nullptr;
  });
  if (permutation != joined(joined({0}, count_from(2, y.rank())), {1}) || is_needed || channels == 1 ||
      estimate(y.dim(-2)) < std::min(long_line, channels))
    return {};
  const Shape lines = part(transposed.shape(), 1, y.rank() - 1);
  const Term planes = reshape(transposed.operand(0), joined(joined({y.dim(0) * y.dim(-1)}, lines), {1}));
  return transpose(reshape(with_operands(y, {planes}), permuted(y.shape(), inverse(permutation))),
                   permutation);
}

const Pattern transposed_x = operation<Transpose>({x});

}  // namespace

const Rules layout_rules{
    {"merge-transposes", transposed_x, fold_again, exact},
    {"sink-past-elementwise", family<Elementwise>("elementwise"), sink_transpose, exact},
    {"sink-past-concat", operation<Concat>(), sink_transpose, exact},
    {"sink-past-slice", operation<Slice>({transposed_x}), sink_transpose, exact},
    {"sink-past-pad", operation<Pad>({transposed_x}), sink_transpose, exact},
    {"sink-past-broadcast", operation<Broadcast>({transposed_x}), sink_transpose, exact},
    {"sink-past-gather", operation<Gather>({transposed_x}), sink_transpose, exact},
    {"sink-past-reduce", family<Reduce>("reduce", {transposed_x}), sink_transpose,
     rounds("a sum is taken in blocks along any axis")},
};

void sink_transposes(graph::Function& function) { rewrite(function, layout_rules); }

void pool_planes(graph::Function& function) {
  const Rule sink_past_pool{"sink-past-pool", family<Pool>("pool", {transposed_x}), pool_each_plane,
                            rounds("a sum is taken in blocks along any axis")};
  rewrite(function, joined(layout_rules, {sink_past_pool}));
}

}  // namespace ingot::passes
