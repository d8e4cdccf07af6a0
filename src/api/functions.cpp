// Implements the NumPy-like functions on a builder's values.
#include "api/internals.hpp"
#include "frontend/lowerings/basics.hpp"
#include "frontend/lowerings/indexing/movement.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"

namespace ingot::inline v1 {
namespace {

using graph::Term;

/// Calls `make` on the term of `x`, and wraps the result as a value of the same builder.
Value build(const Value& x, FunctionRef<Term(Term)> make) {
  const auto& draft = Internals::draft_of(x);
  return Internals::wrap(draft, make(Internals::unwrap(draft, x)));
}

/// Returns the term of `other`. Throws unless it is of the same builder as `x`.
Term term_in_builder_of(const Value& x, const Value& other) {
  return Internals::unwrap(Internals::draft_of(x), other);
}

std::int64_t axis_of(Term x, std::int64_t axis) { return lowerings::normalize_axis(axis, x.rank()); }

Integers axes_of(Term x, const Axes& axes) {
  return mapped(axes, [&](std::int64_t axis) { return axis_of(x, axis); });
}

/// Returns an operand's term. A number takes the dtype of `like`.
Term term_like(const Value& like, const Operand& operand) {
  const Term model = term_in_builder_of(like, like);
  const DType dtype = model.dtype();
  const Overloaded cases{
      [&](const Value& value) { return term_in_builder_of(like, value); },
      [&](std::int64_t number) {
        if (!is_float(dtype) && !ops::fits(number, dtype)) fail("{} does not fit {}", number, name_of(dtype));
        return ops::constant(model.builder(), Tensor::of_integers(dtype, {}, {number}));
      },
      [&](double number) {
        if (!is_float(dtype))
          fail("the float {} meets a value of {}; cast the value", number, name_of(dtype));
        return ops::scalar_like(model, number);
      },
  };
  return std::visit(cases, Internals::unwrap(operand));
}

const Value& value_among(const Operand& x, const Operand& y) {
  for (const Operand* operand : {&x, &y}) {
    if (const auto* value = std::get_if<Value>(&Internals::unwrap(*operand))) return *value;
  }
  fail("two numbers have no dtype; make one a constant");
}

Value combine(const ops::Function& function, const Operand& x, const Operand& y) {
  const Value& like = value_among(x, y);
  return build(like, [&](Term) { return function({term_like(like, x), term_like(like, y)}); });
}

/// Applies `reduce`, which keeps the reduced axes with extent 1, and then drops them unless `keep_dims` is
/// set.
Value reduction(const Value& x, const Axes& axes, bool keep_dims,
                FunctionRef<Term(Term, const Integers&)> reduce) {
  return build(x, [&](Term term) {
    const Integers reduced = axes_of(term, axes);
    const Term result = reduce(term, reduced);
    return keep_dims ? result : lowerings::drop_axes(result, reduced);
  });
}

Value reduction(const Value& x, const Axes& axes, bool keep_dims, const ops::Combiner& how) {
  return reduction(x, axes, keep_dims,
                   [&](Term term, const Integers& reduced) { return ops::reduce(how, term, reduced); });
}

}  // namespace

Value operator+(const Operand& x, const Operand& y) { return combine(ops::add, x, y); }
Value operator-(const Operand& x, const Operand& y) { return combine(ops::subtract, x, y); }
Value operator*(const Operand& x, const Operand& y) { return combine(ops::multiply, x, y); }
Value operator/(const Operand& x, const Operand& y) { return combine(ops::divide, x, y); }
Value operator-(const Value& x) { return build(x, ops::negate); }
Value operator<(const Operand& x, const Operand& y) { return combine(ops::less, x, y); }
Value operator<=(const Operand& x, const Operand& y) { return combine(ops::less_equal, x, y); }
Value operator>(const Operand& x, const Operand& y) { return y < x; }
Value operator>=(const Operand& x, const Operand& y) { return y <= x; }
Value equal(const Operand& x, const Operand& y) { return combine(ops::equal, x, y); }
Value minimum(const Operand& x, const Operand& y) { return combine(ops::minimum, x, y); }
Value maximum(const Operand& x, const Operand& y) { return combine(ops::maximum, x, y); }
Value power(const Operand& x, const Operand& y) { return combine(ops::power, x, y); }

Value where(const Value& condition, const Operand& if_true, const Operand& if_false) {
  const Value& like = value_among(if_true, if_false);
  return build(like, [&](Term) {
    return ops::select(
        {term_in_builder_of(like, condition), term_like(like, if_true), term_like(like, if_false)});
  });
}

Value cast(const Value& x, DType dtype) {
  return build(x, [&](Term term) { return ops::cast(term, dtype); });
}

Value abs(const Value& x) { return build(x, ops::absolute); }
Value sqrt(const Value& x) { return build(x, ops::sqrt); }
Value exp(const Value& x) { return build(x, ops::exp); }
Value log(const Value& x) { return build(x, ops::log); }
Value tanh(const Value& x) { return build(x, ops::tanh); }
Value erf(const Value& x) { return build(x, ops::erf); }
Value sigmoid(const Value& x) { return build(x, ops::sigmoid); }
Value relu(const Value& x) { return build(x, ops::relu); }

Value gelu(const Value& x) {
  return build(x, [](Term term) { return ops::gelu(term); });
}

Value matmul(const Value& x, const Value& y) {
  return build(x, [&](Term term) { return ops::matmul(term, term_in_builder_of(x, y)); });
}

Value softmax(const Value& x, std::int64_t axis) {
  return build(x, [&](Term term) { return ops::softmax(term, axis_of(term, axis)); });
}

Value layer_norm(const Value& x, std::int64_t axis, double epsilon) {
  return build(x, [&](Term term) { return ops::layer_norm(term, axis_of(term, axis), epsilon); });
}

Value sum(const Value& x, const Axes& axes, bool keep_dims) {
  return reduction(x, axes, keep_dims, ops::summing);
}
Value max(const Value& x, const Axes& axes, bool keep_dims) {
  return reduction(x, axes, keep_dims, ops::maximizing);
}
Value min(const Value& x, const Axes& axes, bool keep_dims) {
  return reduction(x, axes, keep_dims, ops::minimizing);
}
Value mean(const Value& x, const Axes& axes, bool keep_dims) {
  return reduction(x, axes, keep_dims, &ops::mean);
}

Value reshape(const Value& x, const Extents& shape) {
  return build(x, [&](Term term) { return lowerings::reshape_inferring(term, Internals::unwrap(shape)); });
}

Value transpose(const Value& x, const Axes& permutation) {
  return build(x, [&](Term term) { return ops::transpose(term, axes_of(term, permutation)); });
}

Value broadcast_to(const Value& x, const Extents& shape) {
  return build(x, [&](Term term) { return ops::broadcast(term, Internals::unwrap(shape)); });
}

Value slice(const Value& x, std::int64_t axis, const Extent& begin, const Extent& end) {
  return build(x, [&](Term term) {
    return ops::slice(term, axis_of(term, axis), Internals::unwrap(begin), Internals::unwrap(end - begin));
  });
}

Value concatenate(const std::vector<Value>& parts, std::int64_t axis) {
  if (parts.empty()) fail("concatenate needs at least one value");
  return build(parts[0], [&](Term first) {
    return ops::concat(mapped(parts, [&](const Value& part) { return term_in_builder_of(parts[0], part); }),
                       axis_of(first, axis));
  });
}

Value take(const Value& x, const Value& positions, std::int64_t axis) {
  return build(
      x, [&](Term term) { return ops::gather(term, term_in_builder_of(x, positions), axis_of(term, axis)); });
}

}  // namespace ingot::inline v1
