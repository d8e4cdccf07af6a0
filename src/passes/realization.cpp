// Realizes a quantized function, in which floats pass between `dequantize` and `quantize`, as arithmetic on
// codes. Each `dequantize` sinks through whatever only moves or chooses elements, and each `quantize` rises
// through the same, so that those work on codes. A product of two dequantized values becomes one of integers
// (integer_products.cpp). What is left between such a product and the next `quantize` is elementwise, and
// `merge_rescales` shortens it.
#include "ops/elementwise.hpp"
#include "ops/gather.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "ops/reductions.hpp"
#include "ops/windows.hpp"
#include "passes/codes.hpp"
#include "passes/passes.hpp"

namespace ingot::passes {
namespace {

using namespace ops;

Term with_operands(Term y, const Terms& operands) {
  return y.builder().add(y.value()->producer()->op(), operands);
}

/// Whether `y` is the largest of some elements, which is so of their codes too.
bool takes_largest(Term y, Term scale) {
  const auto* pool = y.made_by<Pool>();
  return pool != nullptr && &pool->how == &maximizing && splat_value(scale).value_or(0) > 0;
}

bool are_equal(Term a, Term b) {
  return a.value() == b.value() || (constant_value(a) != nullptr && constant_value(b) != nullptr &&
                                    *constant_value(a) == *constant_value(b));
}

/// The codes of `y`, whose first operand has one scale.
Term moved_by_tensor(Term y, const Coded& x) {
  if (y.made_by<Pad>() != nullptr)
    return splat_value(y.operand(1)) == 0 ? with_operands(y, {x.codes, x.zero}) : Term();
  if (y.made_by<Concat>() != nullptr) {
    Terms parts;
    for (const Term operand : y.operands()) {
      const auto other = Coded::of(operand);
      if (!other || !are_equal(other->scale, x.scale) || !are_equal(other->zero, x.zero)) return {};
      parts.push_back(other->codes);
    }
    return with_operands(y, parts);
  }
  if (y.made_by<Gather>() != nullptr) return with_operands(y, {x.codes, y.operand(1)});
  const bool only_chooses =
      y.made_by<Movement>() != nullptr || (takes_largest(y, x.scale) && !is_narrow(x.codes.dtype()));
  return only_chooses && y.operands().size() == 1 ? with_operands(y, {x.codes}) : Term();
}

/// `y`, whose first operand has several scales, which must move with the codes.
std::optional<Coded> moved_with_scales(Term y, Coded x) {
  auto& [axis, block_size] = x.granularity;
  const auto move_parameters = [&](FunctionRef<Term(Term)> move) {
    x.scale = move(x.scale);
    x.zero = move(x.zero);
  };
  Terms operands = y.operands();
  operands[0] = x.codes;
  const auto like_codes = [&](Term parameter) {
    return with_operands(y, joined({parameter}, part(operands, 1, operands.size())));
  };

  if (const auto* transposing = y.made_by<Transpose>()) {
    axis = inverse(transposing->permutation)[axis];
    if (block_size != 0) move_parameters(like_codes);
  } else if (const auto* gathering = y.made_by<Gather>()) {
    if (gathering->axis == axis) {
      // One scale for each row is also a block as long as the row, and blocks can be gathered.
      const auto length = x.codes.dim(-1).constant();
      if (block_size != 0 || axis == x.codes.rank() - 1 || length.value_or(0) == 0) return std::nullopt;
      const Shape rows = joined(part(x.codes.shape(), 0, x.codes.rank() - 1), {1});
      move_parameters([&](Term row) { return broadcast(x.granularity.spread(row, x.codes), rows); });
      x.granularity = {x.codes.rank() - 1, *length};
    }
    if (axis > gathering->axis) axis += operands[1].rank() - 1;
    if (block_size != 0) move_parameters(like_codes);
  } else if (const auto* slicing = y.made_by<Slice>(); slicing != nullptr && block_size == 0) {
    move_parameters([&, axis = axis](Term row) {
      return slice(row, 0, slicing->starts[axis], slicing->shape[axis], slicing->steps[axis]);
    });
  } else if (y.made_by<Reshape>() != nullptr && block_size == 0) {
    const Dim before = product(part(x.codes.shape(), 0, axis));
    const Dim extent = x.codes.dim(axis);
    for (axis = 0; axis < y.rank() && (product(part(y.shape(), 0, axis)) != before || y.dim(axis) != extent);)
      ++axis;
    if (axis == y.rank()) return std::nullopt;
  } else {
    return std::nullopt;
  }
  x.codes = with_operands(y, operands);
  return x;
}

/// A sum over windows is a depthwise convolution with ones.
Term sum_codes(Term y) {
  const auto* pool = y.made_by<Pool>();
  const auto x = pool != nullptr && &pool->how == &summing ? Coded::of(y.operand(0)) : std::nullopt;
  if (!x || !x->is_by_tensor() || y.dim(-1).constant().value_or(0) == 0) return {};
  const auto byte = [&](std::int64_t value) { return scalar_of(y.builder(), value, DType::i8); };
  const Term ones = broadcast(byte(1), joined(to_shape(pool->size), {1, y.dim(-1)}));
  return conv(y.operand(0), dequantize(ones, scalar_like(y, 1), byte(0)), pool->window, y.dim(-1).value());
}

/// Products take unsigned bytes and signed words, which a `quantize` can make as well as any others.
Term choose_sign(Term y) {
  const auto x = Coded::of(y);
  if (!x || x->codes.made_by<Quantize>() == nullptr) return {};
  const DType dtype = x->codes.dtype();
  return dtype == DType::i8 || dtype == DType::u16 ? x->with_sign(dtype == DType::u16).dequantized() : Term();
}

Term move_codes(Term y) {
  auto x = y.operands().empty() ? std::nullopt : Coded::of(y.operand(0));
  if (!x) return {};
  x = x->is_by_tensor() ? Coded{moved_by_tensor(y, *x), x->scale, x->zero, {}, x->accumulator}
                        : moved_with_scales(y, *x);
  return x && x->codes ? x->dequantized() : Term();
}

Term quantize_earlier(Term y) {
  if (y.made_by<Quantize>() == nullptr || y.operand(1).rank() != 0 || !is_integer(y.dtype())) return {};
  const Term x = y.operand(0);
  const bool commutes = x.made_by<Rearrangement>() != nullptr || x.made_by<Concat>() != nullptr ||
                        (takes_largest(x, y.operand(1)) && !is_narrow(y.dtype()));
  if (!commutes || !x.has_one_use()) return {};
  return with_operands(x, mapped(x.operands(), [&](Term part) {
                         return with_operands(y, {part, y.operand(1), y.operand(2)});
                       }));
}

}  // namespace

void realize(graph::Function& function) {
  rewrite(function, {&choose_sign});
  rewrite(function, {&move_codes, &quantize_earlier, &sum_codes, &multiply_codes});
  eliminate_common_code(function);
}

}  // namespace ingot::passes
