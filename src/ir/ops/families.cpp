#include "ir/ops/families.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

std::optional<Tensor> view_of_constant(const Movement& movement, const Tensor& source, const Types& operands,
                                       const Shape& result) {
  const auto shape = to_integers(result);
  const auto view = shape ? as_view(movement, operands, result, to_shape(source.strides())) : std::nullopt;
  if (!view || !view->offset.is_constant()) return std::nullopt;
  const auto strides = to_integers(view->strides);
  return strides ? std::optional(source.view(*shape, *strides, view->offset.value())) : std::nullopt;
}

/// Applies the index map to each element of a small tensor of dims.
std::optional<std::vector<Dim>> move_values(const Movement& movement, const Terms& operands,
                                            const Types& types, const Shape& result) {
  const auto values = symbolic_values(operands);
  if (!values || !is_small(result)) return std::nullopt;
  bool is_known = true;
  const auto element = [&](std::size_t operand, const Index& index) {
    const std::int64_t position = flatten(index, types[operand].shape).constant().value_or(-1);
    is_known = is_known && position >= 0 && position < std::ssize((*values)[operand]);
    return is_known ? (*values)[operand][position] : 0;
  };
  const auto position = [&](std::size_t operand, const Index& index, const Dim& extent, bool wraps) {
    const Dim given = element(operand, index);
    const Dim wrapped = wraps && given.constant().value_or(0) < 0 ? given + extent : given;
    is_known = is_known && surely_at_most(0, wrapped) && surely_at_most(wrapped, extent - 1);
    return is_known ? wrapped : 0;
  };
  const auto exists = [&](const SourceElement& source) {
    is_known = is_known && to_integers(source.conditions).has_value();
    return !is_known ||
           std::ranges::all_of(source.conditions, [](const Dim& dim) { return dim.value() >= 0; });
  };

  std::vector<Dim> moved;
  for (const std::int64_t i : count_from(0, product(result).value())) {
    const std::vector<SourceElement> sources = movement.sources(unflatten(i, result), {types, position});
    const SourceElement& source = *std::ranges::find_if(sources, exists);
    moved.push_back(element(source.operand, source.index));
  }
  return is_known ? std::optional(moved) : std::nullopt;
}

}  // namespace

std::optional<Index> sole_source(const Movement& movement, const Index& index, const Types& operands) {
  bool reads_data = false;
  const auto position = [&](std::size_t, const Index&, const Dim&, bool) {
    reads_data = true;
    return Dim(0);
  };
  const SourceElement first = movement.sources(index, {operands, position}).front();
  const bool always =
      std::ranges::all_of(first.conditions, [](const Dim& dim) { return surely_at_most(0, dim); });
  return always && first.operand == 0 && !reads_data ? std::optional(first.index) : std::nullopt;
}

std::optional<StridedView> as_view(const Movement& movement, const Types& operands, const Shape& result,
                                   const std::vector<Dim>& operand_strides) {
  if (contains(result, 0)) return std::nullopt;
  const Index index = symbolic_index(result);
  const auto source = sole_source(movement, index, operands);
  if (!source) return std::nullopt;

  StridedView view{{}, offset_of(*source, operand_strides)};
  for (const Dim& axis : index) {
    const auto stride = axis.is_constant() ? 0 : stride_along(view.offset, axis);
    if (!stride) return std::nullopt;
    view.strides.push_back(*stride);
    view.offset = view.offset - *stride * axis;
  }
  return view;
}

std::optional<Dim> as_dense_run(const Movement& movement, const Types& operands, const Shape& result) {
  const auto view = as_view(movement, operands, result, dense_strides(operands[0].shape));
  if (!view) return std::nullopt;
  const std::vector<Dim> dense = dense_strides(result);
  for (std::size_t axis = 0; axis < result.size(); ++axis) {
    if (result[axis] != 1 && view->strides[axis] != dense[axis]) return std::nullopt;
  }
  return view->offset;
}

Terms Generator::gradient(const Terms& /*operands*/, Term /*result*/, Term /*adjoint*/) const { return {}; }

Term Movement::fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const {
  if (const auto shape = to_integers(result.shape); shape && result.elements() == 0) {
    return constant(builder, Tensor(result.dtype, *shape, nullptr));
  }
  const Types types = mapped(operands, [](Term operand) { return operand.type(); });
  if (types[0] == result) {
    const Index index = symbolic_index(result.shape);
    if (sole_source(*this, index, types) == index) return operands[0];
  }
  if (const Tensor* source = constant_value(operands[0])) {
    if (const auto view = view_of_constant(*this, *source, types, result.shape))
      return constant(builder, *view);
  }
  const auto values = move_values(*this, operands, types, result.shape);
  return values ? dims(builder, result, *values) : Term();
}

// Applying the movement to the elements' flat indices tells where each result element came from. The adjoint
// is then scatter-added to those indices.
Terms Movement::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  graph::Builder& builder = adjoint.builder();
  Terms flat_indices = operands;
  std::vector<Dim> starts{0};
  for (Term& x : flat_indices) {
    const Dim start = starts.back();
    starts.push_back(start + (is_float(x.dtype()) ? x.type().elements() : 0));
    if (is_float(x.dtype()))
      x = reshape(iota(builder, x.type().elements()) + scalar_of(builder, start, DType::i64), x.shape());
  }
  const Shape row{adjoint.type().elements()};
  const Term sums = scatter(zeros(adjoint, {starts.back()}), reshape(builder.add(clone(), flat_indices), row),
                            reshape(adjoint, row), 0, &summing);
  return mapped(count_from(0, std::ssize(operands)), [&](std::int64_t i) {
    const Term x = operands[i];
    return is_float(x.dtype()) ? reshape(slice(sums, 0, starts[i], x.type().elements()), x.shape()) : Term();
  });
}

const Combiner& Contraction::combiner() const { return summing; }

DType Contraction::result_dtype(const Inference& operands) const {
  operands.expect_operands(2);
  const DType left = operands[0].dtype;
  if (!widens) {
    operands.expect_one_dtype();
    operands.expect(left != DType::boolean, "takes numbers");
    return left;
  }
  const auto is_short = [](DType dtype) { return is_integer(dtype) && size_of(dtype) <= 2; };
  const auto is_widened_for = [](DType narrow, DType other) {
    return is_narrow_float(narrow) && (other == narrow || other == DType::f32);
  };
  const DType right = operands[1].dtype;
  operands.expect(
      (is_short(left) && is_short(right)) || is_widened_for(left, right) || is_widened_for(right, left),
      "it widens only integers of up to 16 bits, or one narrow float");
  return is_float(left) ? DType::f32 : DType::i32;
}

Terms Contraction::widening_gradient(const Terms& operands, Term adjoint) const {
  const std::shared_ptr<Operator> plain = clone();
  dynamic_cast<Contraction&>(*plain).widens = false;
  return pull_back(operands, adjoint, [&](const Terms& x) {
    return adjoint.builder().add(graph::Op(plain), {widened(x[0]), widened(x[1])});
  });
}

Term contract(Term like, Term left, Term right, bool widens) {
  const std::shared_ptr<graph::Operator> op = like.made_by<Contraction>()->clone();
  dynamic_cast<Contraction&>(*op).widens = widens;
  return like.builder().add(graph::Op(op), {left, right});
}

Terms Composite::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  return pull_back(operands, adjoint, [&](const Terms& x) { return lower(x).front(); });
}

}  // namespace ingot::ops
