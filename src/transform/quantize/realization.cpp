// The pass `realize` (Relay's term; elsewhere QDQ propagation and folding) turns simulated quantization, in
// which floats pass between `dequantize` and `quantize`, into integer arithmetic. Each `dequantize` sinks
// below the operators that only move or select elements, and each `quantize` is hoisted above them, so that
// they work on integers. A product of two dequantized values becomes an integer product
// (integer_products.cpp). With zero points of 0:
//
//   matmul(reshape(dequantize(x, s)), dequantize(w, t))   →   cast(matmul(reshape(x), w)) * (s * t)
//
// What remains between such a product and the next `quantize` is elementwise; `merge_rescales` shortens it.
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/passes.hpp"
#include "transform/quantize/dequantized.hpp"
#include "transform/rewrite/weights.hpp"
#include "transform/rules.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using namespace wildcards;

/// Whether `y` is a max pool and the scale is positive, so that the pool commutes with quantization.
bool is_commuting_max_pool(Term y, Term scale) {
  const auto* pool = y.made_by<Pool>();
  return pool != nullptr && &pool->how == &maximizing && splat_value(scale).value_or(0) > 0;
}

/// Whether every window of the pool `y` provably has a tap in the input. The maximum of a window that lies
/// wholly in the padding is -inf, which no quantized value stands for.
bool has_no_empty_window(Term y) {
  const Pool& pool = *y.made_by<Pool>();
  const auto& [strides, dilations, before, after] = pool.window;
  for (const std::int64_t axis : count_from(0, std::ssize(pool.size))) {
    if (surely_at_most(before[axis] + after[axis], pool.size[axis] - 1)) continue;
    // The taps must reach past the padding on either side, and must not step over the input.
    const Dim reach = Dim(pool.size[axis] - 1) * dilations[axis];
    if (!surely_at_most(max(before[axis], after[axis]), reach) ||
        !surely_at_most(dilations[axis], y.operand(0).dim(axis + 1)))
      return false;
  }
  return true;
}

bool are_equal(Term a, Term b) {
  return a.value() == b.value() || (constant_value(a) != nullptr && constant_value(b) != nullptr &&
                                    *constant_value(a) == *constant_value(b));
}

/// Applies the operator of `y` to the integers of its first operand `x`, which has one scale. Returns a
/// null term if the operator does not commute with dequantization.
Term moved_with_one_scale(Term y, const QuantizedValue& x) {
  if (y.made_by<Pad>() != nullptr)
    return splat_value(y.operand(1)) == 0 ? with_operands(y, {x.integers, x.zero}) : Term();
  if (y.made_by<Concat>() != nullptr) {
    Terms parts;
    for (const Term operand : y.operands()) {
      const auto other = QuantizedValue::of(operand);
      if (!other || !are_equal(other->scale, x.scale) || !are_equal(other->zero, x.zero)) return {};
      parts.push_back(other->integers);
    }
    return with_operands(y, parts);
  }
  if (y.made_by<Gather>() != nullptr) return with_operands(y, {x.integers, y.operand(1)});
  const bool only_selects =
      y.made_by<Movement>() != nullptr ||
      (is_commuting_max_pool(y, x.scale) && has_no_empty_window(y) && !is_narrow(x.integers.dtype()));
  return only_selects && y.operands().size() == 1 ? with_operands(y, {x.integers}) : Term();
}

/// Returns the element count of `whole` divided by that of `part`, or 0 if the division is not provably
/// exact.
std::int64_t multiple_of(const Shape& whole, const Shape& part) {
  if (product(whole) == product(part)) return 1;
  const std::int64_t divisor = product(part).constant().value_or(0);
  const std::int64_t dividend = product(whole).constant().value_or(0);
  return divisor != 0 && dividend % divisor == 0 ? dividend / divisor : 0;
}

/// The axis of a reshape's result that contains a whole axis of its operand, as [outer, that axis, inner].
struct ContainingAxis {
  std::int64_t axis;
  std::int64_t outer;
  std::int64_t inner;
};

std::optional<ContainingAxis> find_containing_axis(const Shape& from, std::int64_t axis, const Shape& to) {
  for (const std::int64_t each : count_from(0, std::ssize(to))) {
    const std::int64_t outer = multiple_of(part(from, 0, axis), part(to, 0, each));
    const std::int64_t inner = multiple_of(part(from, axis + 1, from.size()), part(to, each + 1, to.size()));
    if (outer != 0 && inner != 0 && to[each] == from[axis] * outer * inner)
      return ContainingAxis{each, outer, inner};
  }
  return std::nullopt;
}

/// Applies the movement `y` to the integers of its first operand `x`, which has scales per channel or per
/// block, and moves the scales and zero points to match. Returns nullopt if they cannot follow.
std::optional<QuantizedValue> moved_with_scales(Term y, QuantizedValue x) {
  auto& [axis, block_size] = x.granularity;
  const auto move_parameters = [&](FunctionRef<Term(Term)> move) {
    x.scale = move(x.scale);
    x.zero = move(x.zero);
  };
  Terms operands = y.operands();
  operands[0] = x.integers;
  const auto move_like_integers = [&](Term parameter) {
    return with_operands(y, joined({parameter}, part(operands, 1, operands.size())));
  };
  const auto shape_of_blocks = [&](std::int64_t new_axis) {
    Shape shape = y.shape();
    shape[new_axis] = x.scale.dim(x.granularity.axis);
    return shape;
  };

  if (const auto* transposing = y.made_by<Transpose>()) {
    axis = inverse(transposing->permutation)[axis];
    if (block_size != 0) move_parameters(move_like_integers);
  } else if (const auto* gathering = y.made_by<Gather>()) {
    if (gathering->axis == axis) {
      // One scale for each row is also a block as long as the row, and blocks can be gathered.
      const auto length = x.integers.dim(-1).constant();
      if (block_size != 0 || axis == x.integers.rank() - 1 || length.value_or(0) == 0) return std::nullopt;
      const Shape rows = joined(part(x.integers.shape(), 0, x.integers.rank() - 1), {1});
      move_parameters([&](Term row) { return broadcast(x.granularity.spread(row, x.integers), rows); });
      x.granularity = {x.integers.rank() - 1, *length};
    }
    if (axis > gathering->axis) axis += operands[1].rank() - 1;
    if (block_size != 0) move_parameters(move_like_integers);
  } else if (const auto* slicing = y.made_by<Slice>(); slicing != nullptr && block_size == 0) {
    move_parameters([&, axis = axis](Term row) {
      return slice(row, 0, slicing->starts[axis], slicing->shape[axis], slicing->steps[axis]);
    });
  } else if (slicing != nullptr) {
    if (slicing->steps[axis] != 1 || y.dim(axis) != x.integers.dim(axis)) return std::nullopt;
    const Shape shape = shape_of_blocks(axis);
    move_parameters([&](Term blocks) { return slice(blocks, slicing->starts, slicing->steps, shape); });
  } else if (y.made_by<Reshape>() != nullptr) {
    const auto containing = find_containing_axis(x.integers.shape(), axis, y.shape());
    if (!containing || (block_size != 0 && containing->outer * containing->inner != 1)) return std::nullopt;
    const Shape shape = block_size != 0 ? shape_of_blocks(containing->axis) : Shape{y.dim(containing->axis)};
    move_parameters([&](Term parameter) {
      const Dim count = parameter.type().elements();
      return reshape(broadcast(reshape(parameter, {count, 1}), {containing->outer, count, containing->inner}),
                     shape);
    });
    axis = containing->axis;
  } else {
    return std::nullopt;
  }
  x.integers = with_operands(y, operands);
  return x;
}

/// Rewrites a sum pool of a dequantized value as a depthwise convolution with ones.
Term sum_pool_as_conv(Term y) {
  const auto* pool = y.made_by<Pool>();
  const auto x = QuantizedValue::of(y.operand(0));
  if (!x || !x->is_by_tensor() || y.dim(-1).constant().value_or(0) == 0) return {};
  const auto byte = [&](std::int64_t value) { return scalar_of(y.builder(), value, DType::i8); };
  const Term ones = broadcast(byte(1), joined(to_shape(pool->size), {1, y.dim(-1)}));
  return conv(y.operand(0), dequantize(ones, scalar_like(y, 1), byte(0)), pool->window, y.dim(-1).value());
}

/// Makes a `quantize` produce u8 in place of i8, and i16 in place of u16. Integer products need those dtypes,
/// and `quantize` produces them at no extra cost.
Term convert_to_preferred_sign(Term y) {
  const auto x = QuantizedValue::of(y);
  if (!x) return {};
  const DType dtype = x->integers.dtype();
  return dtype == DType::i8 || dtype == DType::u16 ? x->with_sign(dtype == DType::u16).dequantized() : Term();
}

/// Rewrites `f(dequantize(q))` as `dequantize(f(q))`, where `f` only moves or selects elements.
Term sink_dequantize(Term y) {
  auto x = QuantizedValue::of(y.operand(0));
  if (!x) return {};
  x = x->is_by_tensor() ? QuantizedValue{moved_with_one_scale(y, *x), x->scale, x->zero, {}, x->accumulator}
                        : moved_with_scales(y, *x);
  return x && x->integers ? x->dequantized() : Term();
}

/// Rewrites `quantize(dequantize(q))` as `q` if the parameters are equal. Exporters put such a pair on both
/// sides of every operator that moves elements.
Term cancel_round_trip(Term y) {
  const auto x = QuantizedValue::of(y.operand(0));
  if (!x || x->scale.dtype() != DType::f32 || y.made_by<Quantize>()->rounding.name == "down") return {};
  const double scale = splat_value(x->scale).value_or(0);
  // A scale within 2^±60 makes no f32 product overflow or underflow.
  const bool is_exact = x->is_by_tensor() && scale > 0x1p-60 && scale < 0x1p60;
  return is_exact && are_equal(x->scale, y.operand(1)) && are_equal(x->zero, y.operand(2)) ? x->integers
                                                                                           : Term();
}

/// Dequantizes the weights of a product of narrow floats to f32, in which the product sums in any case.
Term widen_decoding(Term y) {
  auto weights = is_narrow_float(y.dtype()) ? QuantizedValue::of(y.operand(1)) : std::nullopt;
  if (!weights) return {};
  weights->scale = precomputed(widened(weights->scale));
  return cast(contract(y, widened(y.operand(0)), weights->dequantized(), false), y.dtype());
}

/// Hoists a per-tensor `quantize` above a rearrangement, a concat or a max pool.
Term hoist_quantize(Term y) {
  if (y.operand(1).rank() != 0 || !is_integer(y.dtype())) return {};
  const Term x = y.operand(0);
  const bool commutes = x.made_by<Rearrangement>() != nullptr || x.made_by<Concat>() != nullptr ||
                        (is_commuting_max_pool(x, y.operand(1)) && !is_narrow(y.dtype()));
  if (!commutes || !x.has_one_use()) return {};
  return with_operands(x, mapped(x.operands(), [&](Term part) {
                         return with_operands(y, {part, y.operand(1), y.operand(2)});
                       }));
}

const Pattern real_x = operation<Dequantize>({x});
const Pattern real_w = operation<Dequantize>({w});
constexpr Exactness sums_integers = rounds("the integer sum is exact, and is scaled once");

}  // namespace

const Rules sign_rules{
    {"choose-sign", operation<Dequantize>({operation<Quantize>({x})}), convert_to_preferred_sign, exact}};

const Rules realization_rules{
    {"sink-past-movement", family<Movement>("movement", {real_x}), sink_dequantize, exact},
    {"sink-past-max-pool", operation<Pool>({real_x}, maximizing), sink_dequantize, exact},
    {"cancel-round-trip", operation<Quantize>({real_x}), cancel_round_trip, exact},
    {"hoist-quantize", operation<Quantize>({x}), hoist_quantize,
     rounds("only a max pool of a NaN can change, to that of the window's other elements")},
    {"sum-pool-as-conv", operation<Pool>({real_x}, summing), sum_pool_as_conv, sums_integers},
    {"multiply-quantized", family<Contraction>("contraction", {real_x, real_w}), multiply_quantized,
     sums_integers},
    {"widen-decoding", family<Contraction>("contraction", {x, real_w}), widen_decoding,
     rounds("the weights are rounded less")},
};

void realize(graph::Function& function) {
  rewrite(function, sign_rules);
  rewrite(function, realization_rules);
  eliminate_common_code(function);
}

}  // namespace ingot::passes
