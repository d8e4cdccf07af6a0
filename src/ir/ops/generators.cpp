#include "ir/ops/generators.hpp"

#include "ir/kernel/builder.hpp"

namespace ingot::ops {

Types Constant::infer(Inference& operands) const {
  operands.expect_operands(0);
  operands.expect(
      role.empty() || contains(std::array{role::parameter, role::frozen, role::folded, role::merged}, role),
      "the role must be parameter, frozen, folded or merged");
  return {value.type()};
}

Val Constant::element(kernel::Builder& code, const Index& /*index*/) const {
  invariant(value.is_splat(), "a constant that is not a splat was inlined into a kernel");
  const Tensor first = value.view({}, {});
  return is_float(value.dtype()) ? code.real(value.dtype(), first.reals()[0])
                                 : code.integer(value.dtype(), first.integers()[0]);
}

Types Dims::infer(Inference& operands) const {
  operands.expect_operands(0);
  operands.expect(!is_float(dtype), "dims are integers");
  operands.expect(is_small(to_shape(shape)), "the shape is too large");
  operands.expect(product(to_shape(shape)) == std::ssize(values), "the values do not fill the shape");
  return {{dtype, to_shape(shape)}};
}

Term Dims::fold(graph::Builder& builder, const Terms& /*operands*/, const TensorType& /*result*/) const {
  const auto numbers = to_integers(values);
  return numbers ? constant(builder, Tensor::of_integers(dtype, shape, *numbers)) : Term();
}

Val Dims::element(kernel::Builder& code, const Index& index) const {
  const Val position = code.value(flatten(index, to_shape(shape)));
  Val result = code.value(values.front());
  for (std::size_t i = 1; i < values.size(); ++i)
    result = kernel::select(position == i, code.value(values[i]), result);
  return convert(result, dtype);
}

Types Iota::infer(Inference& operands) const {
  operands.expect_operands(0);
  return {{DType::i64, {extent}}};
}

Term Iota::fold(graph::Builder& builder, const Terms& /*operands*/, const TensorType& result) const {
  return is_small(result.shape) ? dims(builder, result, to_shape(count_from(0, extent.value()))) : Term();
}

Val Iota::element(kernel::Builder& code, const Index& index) const { return code.value(index[0]); }

Term constant(graph::Builder& builder, Tensor value) { return builder.add(Constant(std::move(value))); }

Term dims(graph::Builder& builder, const TensorType& type, std::vector<Dim> values) {
  return builder.add(Dims(type.dtype, to_integers(type.shape).value(), std::move(values)));
}

Term iota(graph::Builder& builder, Dim extent) { return builder.add(Iota(std::move(extent))); }

Term scalar_like(Term like, double value) {
  return constant(like.builder(), Tensor::of_reals(like.dtype(), {}, {value}));
}

const Tensor* constant_value(Term term) {
  const auto* source = term.made_by<Constant>();
  return source != nullptr && source->weight.empty() ? &source->value : nullptr;
}

std::optional<double> splat_value(Term term) {
  const Tensor* value = constant_value(term);
  return value != nullptr && value->is_splat() ? std::optional(value->view({}, {}).reals()[0]) : std::nullopt;
}

bool is_small(const Shape& shape) {
  constexpr std::int64_t most_values = 2 * highest_rank;
  return to_integers(shape) && product(shape).value() <= most_values;
}

std::optional<std::vector<Dim>> symbolic_values(Term term) {
  if (const auto* source = term.made_by<Dims>()) return source->values;
  const Tensor* value = constant_value(term);
  if (value == nullptr || is_float(term.dtype()) || !is_small(term.shape())) return std::nullopt;
  const std::vector<Dim> values = to_shape(value->integers());
  const bool exact = std::ranges::all_of(values, [&](const Dim& dim) { return fits(dim, term.dtype()); });
  return exact ? std::optional(values) : std::nullopt;
}

std::optional<std::vector<std::vector<Dim>>> symbolic_values(const Terms& terms) {
  std::vector<std::vector<Dim>> all;
  for (const Term term : terms) {
    auto values = symbolic_values(term);
    if (!values) return std::nullopt;
    all.push_back(std::move(*values));
  }
  return all;
}

bool fits(const Dim& value, DType dtype) {
  if (dtype == DType::i64) return true;
  if (is_float(dtype)) return false;
  const Range range = value.range();
  if (dtype == DType::u64) return range.low >= 0;
  return range.low >= static_cast<std::int64_t>(lowest_value(dtype)) &&
         range.high <= static_cast<std::int64_t>(highest_value(dtype));
}

}  // namespace ingot::ops
