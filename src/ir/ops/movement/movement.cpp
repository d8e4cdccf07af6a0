#include "ir/ops/movement/movement.hpp"

#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/gradients.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::ops {
namespace {

/// Returns the index in shape `to` of the element that has `index` in shape `from`. Runs of axes with equal
/// sizes are mapped separately, so that symbolic dims leave no needless divisions. For example, from
/// [2 * m, n] to [2, m, n], the index [i, j] becomes [i / m, i % m, j].
Index reshaped(const Index& index, const Shape& from, const Shape& to) {
  for (std::size_t own = from.size(); own-- > 1 && !contains(from, 0);) {
    const Shape last = part(from, own, from.size());
    for (std::size_t other = to.size(); other-- > 1;) {
      if (product(part(to, other, to.size())) != product(last)) continue;
      return joined(reshaped(part(index, 0, own), part(from, 0, own), part(to, 0, other)),
                    unflatten(flatten(part(index, own, from.size()), last), part(to, other, to.size())));
    }
  }
  return unflatten(flatten(index, from), to);
}

}  // namespace

Types Reshape::infer(Inference& operands) const {
  operands.expect_operands(1);
  if (product(shape) != operands[0].elements()) {
    operands.require_equal(product(shape), operands[0].elements(),
                           fmt::format("the elements do not fill {}", shape));
  }
  return {{operands[0].dtype, shape}};
}

Term Reshape::fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const {
  if (operands[0].type() == result) return operands[0];
  if (operands[0].made_by<Reshape>() != nullptr) return reshape(operands[0].operand(0), shape);
  return Movement::fold(builder, operands, result);
}

std::vector<SourceElement> Reshape::sources(const Index& index, const IndexMapContext& context) const {
  return {{0, reshaped(index, shape, context.operands[0].shape)}};
}

Index Reshape::destination(const Index& index, const Shape& operand) const {
  return reshaped(index, operand, shape);
}

Terms Reshape::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  return {reshape(adjoint, operands[0].shape())};
}

Types Transpose::infer(Inference& operands) const {
  operands.expect_operands(1);
  if (!std::ranges::is_permutation(permutation, count_from(0, std::ssize(operands[0].shape)))) {
    operands.expect(false, fmt::format("{} is not a permutation of the axes", to_string(permutation)));
  }
  return {{operands[0].dtype, permuted(operands[0].shape, permutation)}};
}

Term Transpose::fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const {
  if (const auto* inner = operands[0].made_by<Transpose>()) {
    return transpose(operands[0].operand(0), permuted(inner->permutation, permutation));
  }
  return Movement::fold(builder, operands, result);
}

std::vector<SourceElement> Transpose::sources(const Index& index, const IndexMapContext& /*context*/) const {
  return {{0, permuted(index, inverse(permutation))}};
}

Index Transpose::destination(const Index& index, const Shape& /*operand*/) const {
  return permuted(index, permutation);
}

Terms Transpose::gradient(const Terms& /*operands*/, Term /*result*/, Term adjoint) const {
  return {transpose(adjoint, inverse(permutation))};
}

Types Broadcast::infer(Inference& operands) const {
  operands.expect_operands(1);
  const Shape& from = operands[0].shape;
  const std::string message = fmt::format("it does not broadcast to {}", shape);
  operands.expect(from.size() <= shape.size(), message);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const Dim& to = shape[shape.size() - from.size() + axis];
    operands.require_equal((from[axis] - 1) * (from[axis] - to), 0, message);
  }
  return {{operands[0].dtype, shape}};
}

std::vector<SourceElement> Broadcast::sources(const Index& index, const IndexMapContext& context) const {
  const Shape& from = context.operands[0].shape;
  Index source = broadcast_index(index, from);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != shape[shape.size() - from.size() + axis]) source[axis] *= clamp(from[axis] - 1, 0, 1);
  }
  return {{0, source}};
}

Terms Broadcast::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  const Term x = operands[0];
  for (const std::int64_t axis : count_from(adjoint.rank() - x.rank(), adjoint.rank())) {
    const Dim& own = x.dim(axis - adjoint.rank());
    if (own == 1 || own == shape[axis]) continue;
    // Whether this axis was repeated is known only at run time.
    const Term was_repeated = is_zero(scalar_of(x.builder(), own - 1, DType::i64));
    adjoint = select(was_repeated, reduce(summing, adjoint, {axis}), placed(adjoint, axis, 0, own));
  }
  return {unbroadcast(adjoint, x)};
}

Types Slice::infer(Inference& operands) const {
  operands.expect_operands(1);
  const Shape& from = operands[0].shape;
  operands.expect(starts.size() == from.size() && steps.size() == from.size() && shape.size() == from.size(),
                  "it needs a start, a step and a dim for each axis");
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    const Dim& first = starts[axis];
    const Dim last = first + (shape[axis] - 1) * steps[axis];
    // An empty slice has its last element a step before its first, and may then touch either end.
    const Dim forward = clamp(steps[axis], 0, 1);
    operands.require_at_most(0, forward * first + (1 - forward) * last, "the slice starts before its axis");
    operands.require_at_most(forward * last + (1 - forward) * first, from[axis] - 1,
                             "the slice ends after its axis");
  }
  return {{operands[0].dtype, shape}};
}

std::vector<SourceElement> Slice::sources(const Index& index, const IndexMapContext& /*context*/) const {
  Index source = starts;
  for (std::size_t axis = 0; axis < index.size(); ++axis) source[axis] += index[axis] * steps[axis];
  return {{0, source}};
}

Terms Slice::gradient(const Terms& operands, Term result, Term adjoint) const {
  const auto strides = to_integers(steps);
  if (!strides || contains(*strides, 0)) return Movement::gradient(operands, result, adjoint);
  for (const std::int64_t axis : count_from(0, adjoint.rank())) {
    const std::int64_t step = (*strides)[axis];
    const Dim lowest = step > 0 ? starts[axis] : starts[axis] + (shape[axis] - 1) * step;
    const Term spread = zero_stuffed(step > 0 ? adjoint : reversed(adjoint, axis), axis, std::abs(step));
    adjoint = placed(spread, axis, lowest, operands[0].dim(axis));
  }
  return {adjoint};
}

Types Pad::infer(Inference& operands) const {
  operands.expect_operands(2);
  operands.expect_one_dtype();
  operands.expect(operands[1].rank() == 0, "the fill is not a scalar");
  TensorType result = operands[0];
  operands.expect(before.size() == result.rank() && after.size() == result.rank(),
                  "it needs amounts for each axis");
  for (std::size_t axis = 0; axis < result.rank(); ++axis) {
    Dim& dim = result.shape[axis];
    dim += before[axis] + after[axis];
    if (surely_at_most(0, before[axis] + after[axis])) continue;
    operands.require_at_most(0, dim, "it crops more than there is");
    dim = max(dim, 0);  // so that the prover knows that it is not negative
  }
  return {result};
}

std::vector<SourceElement> Pad::sources(const Index& index, const IndexMapContext& context) const {
  SourceElement inside{0, index};
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    const Dim& position = inside.index[axis] = index[axis] - before[axis];
    if (before[axis] != 0) inside.conditions.push_back(position);
    if (after[axis] != 0) inside.conditions.push_back(context.operands[0].shape[axis] - 1 - position);
  }
  return {inside, {1, {}}};
}

Terms Pad::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  const Term x = operands[0];
  const Term zero = scalar_like(x, 0);
  const Term inner = pad(adjoint, mapped(before, std::negate()), mapped(after, std::negate()), zero);
  const Term is_inner = pad(broadcast(is_zero(zero), x.shape()), before, after, cast(zero, DType::boolean));
  return {reshape(inner, x.shape()), unbroadcast(select(is_inner, zero, adjoint), operands[1])};
}

Types Concat::infer(Inference& operands) const {
  operands.expect_operands(std::max<std::size_t>(operands.operands().size(), 1));
  operands.expect_one_dtype();
  TensorType result = operands[0];
  operands.expect_axis(axis, result.rank());
  Dim constant_part;
  std::vector<Monomial> terms;
  for (const TensorType& operand : operands.operands()) {
    operands.expect(operand.rank() == result.rank(), "the operands differ in rank");
    for (const std::int64_t other : count_from(0, std::ssize(result.shape))) {
      if (other == axis) continue;
      operands.require_equal(operand.shape[other], result.shape[other], "the shapes differ off the axis");
    }
    const Dim& extent = operand.shape[axis];
    constant_part += extent.constant_term();
    terms.insert(terms.end(), extent.terms().begin(), extent.terms().end());
  }
  // The terms are sorted once. Adding the extents one by one would take quadratic time.
  result.shape[axis] = Dim(constant_part.value(), std::move(terms));
  return {result};
}

std::vector<SourceElement> Concat::sources(const Index& index, const IndexMapContext& context) const {
  std::vector<SourceElement> parts;
  Index rest = index;
  for (const TensorType& operand : context.operands) {
    parts.push_back({parts.size(), rest, {operand.shape[axis] - 1 - rest[axis]}});
    rest[axis] = rest[axis] - operand.shape[axis];
  }
  parts.back().conditions.clear();
  return parts;
}

Terms Concat::gradient(const Terms& operands, Term /*result*/, Term adjoint) const {
  Terms parts;
  Dim start = 0;
  for (const Term x : operands) {
    parts.push_back(reshape(slice(adjoint, axis, start, x.dim(axis)), x.shape()));
    start += x.dim(axis);
  }
  return parts;
}

Types Unpack::infer(Inference& operands) const {
  operands.expect_operands(1);
  Shape packed = operands[0].shape;
  operands.expect(packed.size() >= (interleave == 1 ? 2 : 3) && packed.back().constant().value_or(0) > 0 &&
                      groups > 0 && interleave > 0 && packed.back() % interleave == 0 &&
                      columns % groups == 0 &&
                      packed.front() == ceil_divide(columns / groups, packed.back() / interleave) * groups,
                  "the operand is not these columns, packed");
  packed.end()[-2] = packed.end()[-2] * interleave;
  return {{operands[0].dtype, joined(part(packed, 1, packed.size() - 1), {columns})}};
}

std::vector<SourceElement> Unpack::sources(const Index& index, const IndexMapContext& context) const {
  const Shape& packed = context.operands[0].shape;
  const Dim width = packed.back() / interleave;
  const Index column = unflatten(index.back(), {groups, columns / groups});
  Index source = joined({column[0] * (packed.front() / groups) + column[1] / width}, index);
  Dim& row = source.end()[-2];
  source.back() = column[1] % width * interleave + row % interleave;
  row = row / interleave;
  return {{0, source}};
}

Term reshape(Term x, Shape shape) { return x.builder().add(Reshape(std::move(shape)), {x}); }
Term transpose(Term x, Integers permutation) {
  return x.builder().add(Transpose(std::move(permutation)), {x});
}
Term broadcast(Term x, Shape shape) { return x.builder().add(Broadcast(std::move(shape)), {x}); }

Term slice(Term x, Index starts, Index steps, Shape shape) {
  return x.builder().add(Slice(std::move(starts), std::move(steps), std::move(shape)), {x});
}

Term slice(Term x, std::int64_t axis, const Dim& start, const Dim& count, const Dim& step) {
  Slice along(Index(x.rank(), 0), Index(x.rank(), 1), x.shape());
  along.starts.at(axis) = start;
  along.steps[axis] = step;
  along.shape[axis] = count;
  return x.builder().add(std::move(along), {x});
}

Term pad(Term x, Shape before, Shape after, Term fill) {
  return x.builder().add(Pad(std::move(before), std::move(after)), {x, fill});
}

Term concat(const Terms& parts, std::int64_t axis) { return parts.at(0).builder().add(Concat(axis), parts); }

Term with_rank(Term x, std::int64_t rank) {
  return reshape(x, joined(Shape(std::max<std::int64_t>(rank - x.rank(), 0), 1), x.shape()));
}

Term reshape_axis(Term x, std::int64_t axis, const Shape& dims) {
  return reshape(x, joined(joined(part(x.shape(), 0, axis), dims), part(x.shape(), axis + 1, x.rank())));
}

Term take_row(Term x, const Dim& position) { return reshape_axis(slice(x, 0, position, 1), 0, {}); }

Term move_axis(Term x, std::int64_t from, std::int64_t to) {
  Integers permutation = count_from(0, x.rank());
  std::erase(permutation, from);
  permutation.insert(permutation.begin() + std::clamp<std::int64_t>(to, 0, std::ssize(permutation)), from);
  return transpose(x, permutation);
}

Term reversed(Term x, std::int64_t axis) { return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1); }

Term placed(Term x, std::int64_t axis, const Dim& start, const Dim& extent) {
  Shape before(x.rank(), 0);
  Shape after = before;
  Shape shape = x.shape();
  before[axis] = start;
  after[axis] = extent - start - shape[axis];
  shape[axis] = extent;
  return reshape(pad(x, before, after, scalar_like(x, 0)), shape);
}

Term zero_stuffed(Term x, std::int64_t axis, std::int64_t step) {
  if (step == 1) return x;
  Shape shape = x.shape();
  shape[axis] *= step;
  return reshape(placed(reshape_axis(x, axis, {x.dim(axis), 1}), axis + 1, 0, step), shape);
}

Term pack(Term x, std::int64_t width, std::int64_t groups, std::int64_t interleave) {
  Shape rows = part(x.shape(), 0, x.rank() - 1);
  const Dim columns = x.dim(-1) / groups;
  const Dim panels = ceil_divide(columns, width);
  const Shape none(x.rank() + 1, 0);
  const Term filled = pad(reshape(x, joined(rows, {groups, columns})), none,
                          joined(Shape(x.rank(), 0), {panels * width - columns}), scalar_like(x, 0));
  if (interleave == 1)
    return move_axis(reshape(filled, joined(rows, {groups * panels, width})), x.rank() - 1, 0);

  rows.back() = rows.back() / interleave;
  const Term split = reshape(filled, joined(rows, {interleave, groups * panels, width}));
  return reshape(move_axis(move_axis(split, x.rank() - 1, x.rank() + 1), x.rank() - 1, 0),
                 joined(joined({groups * panels}, rows), {width * interleave}));
}

}  // namespace ingot::ops
