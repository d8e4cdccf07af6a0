// NumPy-style built-in functions, such as `zeros`, `sum` and `argmax`, composed of Graph IR operators.
#include "frontend/language/arguments.hpp"
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/lowerings/math/reductions.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::language {
namespace {

Shape take_shape(Arguments& arguments) {
  return arguments.elaborator.dims(arguments.take("shape"), dim_range);
}

Builtin filled(std::int64_t element) {
  return {[element](Arguments& arguments) {
    const Shape shape = take_shape(arguments);
    const DType dtype = arguments.dtype("dtype", DType::f32);
    return value_of(ops::broadcast(ops::scalar_of(arguments.elaborator.builder(), element, dtype), shape));
  }};
}

Builtin reduction(std::function<Term(Term, const Integers&)> reduce) {
  return {[reduce = std::move(reduce)](Arguments& arguments) {
    const Term x = arguments.tensor("x");
    const auto given = arguments.take_optional("axis");
    const Integers axes =
        given ? mapped(arguments.constants(*given),
                       [&](std::int64_t axis) { return lowerings::normalize_axis(axis, x.rank()); })
              : count_from(0, x.rank());
    const Term result = reduce(x, axes);
    return value_of(arguments.truth("keep", false) ? result : lowerings::drop_axes(result, axes));
  }};
}

Builtin reduction(const ops::Combiner& how) {
  return reduction([&how](Term x, const Integers& axes) { return ops::reduce(how, x, axes); });
}

/// Returns `argmax` or `argmin`, which finds the first position of the extreme. A NaN counts as the extreme.
Builtin position_of(const ops::Combiner& extreme) {
  return {[&extreme](Arguments& arguments) {
    const Term x = arguments.tensor("x");
    const std::int64_t axis = arguments.axis(x.rank(), -1);
    x.builder().require_at_most(1, x.dim(axis), fmt::format("axis {} of {} is empty", axis, x.type()));
    return value_of(lowerings::drop_axes(lowerings::position_of_extreme(x, extreme, axis), {axis}));
  }};
}

Value shape(Arguments& arguments) {
  return arguments.elaborator.row(
      mapped(arguments.tensor("x").shape(), [](const Dim& dim) { return Value{Integer{dim}}; }));
}

Value reshape(Arguments& arguments) {
  const Term x = arguments.tensor("x");
  return value_of(lowerings::reshape_inferring(x, take_shape(arguments)));
}

Value transpose(Arguments& arguments) {
  const Term x = arguments.tensor("x");
  if (const auto given = arguments.take_optional("permutation"))
    return value_of(ops::transpose(x, arguments.constants(*given)));
  if (x.rank() < 2) fail("transpose needs at least 2 axes, but found {}", x.type());
  return value_of(lowerings::swap_last_axes(x));
}

Value broadcast(Arguments& arguments) {
  const Term x = arguments.tensor("x");
  return value_of(ops::broadcast(x, take_shape(arguments)));
}

Value cast(Arguments& arguments) {
  const Value x = arguments.take("x");
  const DType to = arguments.dtype("to");
  // A literal is created directly in a float target dtype, so that it is rounded only once.
  const auto wanted = x.as<TensorValue>() == nullptr && is_float(to) ? std::optional(to) : std::nullopt;
  return value_of(ops::cast(arguments.elaborator.tensor(x, wanted), to));
}

Value bitcast(Arguments& arguments) {
  const Term x = arguments.tensor("x");
  return value_of(ops::bitcast(x, arguments.dtype("to")));
}

Value iota(Arguments& arguments) {
  Elaborator& elaborator = arguments.elaborator;
  return value_of(ops::iota(elaborator.builder(), elaborator.dim(arguments.take("extent"), dim_range)));
}

Value matmul(Arguments& arguments) {
  const Terms factors = arguments.elaborator.tensors({arguments.take("x"), arguments.take("y")});
  const Term left = factors[0];
  const Term right = factors[1];
  // Vectors become matrices, so the type rule's message would not have the types that were written.
  const auto refuse = [&](std::string_view reason) {
    fail("matmul({}, {}): {}", left.type(), right.type(), reason);
  };
  if (left.rank() == 0 || right.rank() == 0) refuse("takes vectors or matrices");
  if (left.dtype() != right.dtype()) refuse("the operands differ in dtype");
  if (prove_equal(left.dim(-1), right.dim(right.rank() == 1 ? 0 : -2)) == Proof::no)
    refuse("the inner dims differ");
  // A vector goes on the left, since back ends pack the weights on the right.
  if (left.rank() == 2 && right.rank() == 1)
    return value_of(ops::matmul(right, ops::transpose(left, {1, 0})));
  return value_of(ops::matmul(left, right));
}

Value split(Arguments& arguments) {
  constexpr std::int64_t most_parts = 1024;
  const Term x = arguments.tensor("x");
  const std::int64_t parts = arguments.constant(arguments.take("parts"));
  const std::int64_t axis = arguments.axis(x.rank(), -1);
  if (parts < 1 || parts > most_parts) fail("split makes from 1 to {} parts, not {}", most_parts, parts);
  const Dim size = x.dim(axis) / parts;
  x.builder().require_equal(
      size * parts, x.dim(axis),
      fmt::format("axis {} of {} does not split into {} equal parts", axis, x.type(), parts));
  return arguments.elaborator.tuple(mapped(lowerings::split(x, axis, Shape(parts, size)), value_of));
}

}  // namespace

Builtins conveniences() {
  return {{"shape", {shape}},
          {"dtype", {[](Arguments& arguments) { return Value{arguments.tensor("x").dtype()}; }}},
          {"zeros", filled(0)},
          {"ones", filled(1)},
          {"iota", {iota}},
          {"cast", {cast}},
          {"bitcast", {bitcast}},
          {"reshape", {reshape, 2}},
          {"transpose", {transpose}},
          {"broadcast", {broadcast, 2}},
          {"split", {split}},
          {"matmul", {matmul, 2}},
          {"sum", reduction(ops::summing)},
          {"product", reduction(ops::multiplying)},
          {"max", reduction(ops::maximizing)},
          {"min", reduction(ops::minimizing)},
          {"mean", reduction(ops::mean)},
          {"argmax", position_of(ops::maximizing)},
          {"argmin", position_of(ops::minimizing)}};
}

}  // namespace ingot::language
