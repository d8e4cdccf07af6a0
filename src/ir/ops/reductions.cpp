#include "ir/ops/reductions.hpp"

#include "ir/kernel/builder.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"

namespace ingot::ops {
namespace {

Val extreme(kernel::Builder& code, DType dtype, bool greatest) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (is_float(dtype)) return code.real(dtype, greatest ? infinity : -infinity);
  return with_native_type(dtype, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    return code.integer(dtype, static_cast<std::int64_t>(greatest ? Limits::max() : Limits::lowest()));
  });
}

/// The mean of integers rounds toward zero. It always fits their dtype, although their sum may not.
Term integer_mean(Term x, const Integers& axes, const Dim& count) {
  const Term wide = cast(x, integer_dtype(8, is_signed_integer(x.dtype())));
  const Term divisor = scalar_of(x.builder(), count, wide.dtype());
  if (size_of(x.dtype()) < 8) return cast(reduce(summing, wide, axes) / divisor, x.dtype());

  // No dtype is wider, so quotients and remainders are summed separately. The mean is
  // `whole + rest / divisor`.
  const Term quotients = x / divisor;
  const Term remainders = reduce(summing, x - quotients * divisor, axes);
  const Term whole = reduce(summing, quotients, axes) + remainders / divisor;
  const Term rest = remainders - remainders / divisor * divisor;
  const Term zero = scalar_like(x, 0);
  const auto one_if_around_zero = [&](Term low, Term high) {
    return cast(bit_and(less(low, zero), less(zero, high)), x.dtype());
  };
  return whole + one_if_around_zero(whole, rest) - one_if_around_zero(rest, whole);
}

}  // namespace

const Combiner summing{"reduce_sum",
                       [](kernel::Builder& code, DType dtype) { return code.integer(dtype, 0); },
                       kernel::operator+ };
const Combiner multiplying{"reduce_product",
                           [](kernel::Builder& code, DType dtype) { return code.integer(dtype, 1); },
                           kernel::operator* };
const Combiner maximizing{"reduce_max",
                          [](kernel::Builder& code, DType dtype) { return extreme(code, dtype, false); },
                          kernel::max};
const Combiner minimizing{
    "reduce_min", [](kernel::Builder& code, DType dtype) { return extreme(code, dtype, true); }, kernel::min};

Types Reduce::infer(Inference& operands) const {
  operands.expect_operands(1);
  TensorType result = operands[0];
  operands.expect(result.dtype != DType::boolean || &how == &maximizing || &how == &minimizing,
                  "takes numbers");
  operands.expect(std::ranges::adjacent_find(axes, std::greater_equal()) == axes.end(),
                  "the axes repeat or do not ascend");
  for (const std::int64_t axis : axes) {
    operands.expect_axis(axis, result.rank());
    result.shape[axis] = 1;
  }
  return {result};
}

Term Reduce::fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const {
  if (operands[0].type() == result) return operands[0];
  // Exporters count elements as the product of a shape.
  const auto values = symbolic_values(operands[0]);
  if (&how != &multiplying || result.elements() != 1 || !values) return {};
  try {
    const Dim count = product(*values);
    return fits(count, result.dtype) ? dims(builder, result, {count}) : Term();
  } catch (const DimOverflow&) {
    return {};  // the kernel wraps around
  }
}

Summand Reduce::summand(const Index& index, const Index& point, const Types& /*operands*/) const {
  Index element = index;
  for (std::size_t i = 0; i < axes.size(); ++i) element[axes[i]] = point[i];
  return {{element}};
}

Terms Reduce::gradient(const Terms& operands, Term result, Term adjoint) const {
  const auto combine = [&](const Combiner& by, const Terms& x) { return reduce(by, x[0], axes); };
  const auto spread = [](Term groups, std::size_t) { return groups; };
  return reduction_gradient(how, {combine, spread}, operands, result, adjoint);
}

bool reduces_rows(const graph::Node& node) {
  const auto* reduction = node.as<Reduce>();
  if (reduction == nullptr) return false;
  const Shape& shape = node.operand(0)->shape();
  std::int64_t innermost = std::ssize(shape) - 1;
  while (innermost > 0 && shape[innermost] == 1) --innermost;
  return contains(reduction->axes, innermost);
}

Term reduce(const Combiner& how, Term x, Integers axes) {
  std::ranges::sort(axes);
  return x.builder().add(Reduce(how, std::move(axes)), {x});
}

Term mean(Term x, const Integers& axes) {
  const Dim count = product(permuted(x.shape(), axes));
  if (is_integer(x.dtype())) return integer_mean(x, axes, count);
  const Term total = reduce(summing, widened(x), axes);
  return cast(total / scalar_of(x.builder(), count, total.dtype()), x.dtype());
}

}  // namespace ingot::ops
