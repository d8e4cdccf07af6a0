#include "frontend/lowerings/control.hpp"

#include "ir/interpreter/interpreter.hpp"
#include "transform/gradient/sweep.hpp"

namespace ingot::lowerings {
namespace {

/// Builds a chain of branches that runs `body(chosen)`, where `chosen` is from 0 to `last`.
Term branch_on(graph::Builder& builder, FreshSymbols& symbols, const Dim& chosen, std::int64_t last,
               FunctionRef<Term(std::int64_t)> body) {
  if (last == 0) return body(0);
  const Term is_last = ops::equal(integer_of(builder, chosen), integer_of(builder, last));
  const auto others = [&] { return Terms{branch_on(builder, symbols, chosen, last - 1, body)}; };
  return ops::branch(symbols, is_last, [&] { return Terms{body(last)}; }, others).front();
}

Dim range_length(FreshSymbols& symbols, Term start, Term limit, Term delta) {
  if (is_float(start.dtype())) {
    const auto wide = [](Term x) { return ops::cast(x, DType::f64); };
    return max(
        dims_in(symbols, ops::cast(ops::ceil((wide(limit) - wide(start)) / wide(delta)), DType::i64))[0], 0);
  }
  const Dim step = dims_in(symbols, delta)[0];
  start.builder().require_at_most(1, max(step, -step), "delta is zero");
  const Dim first = dims_in(symbols, start)[0];
  const Dim distance = dims_in(symbols, limit)[0] - first;
  return max(surely_at_most(1, step) ? ceil_divide(distance, step) : -(-distance / step), 0);
}

}  // namespace

std::optional<Shape> known_dims(Term x) {
  if (is_float(x.dtype())) fail("it takes integers where it has {}", x.type());
  if (auto values = ops::symbolic_values(x)) return values;
  const auto value = interpreter::evaluate_constant(x.value());
  return value ? std::optional(to_shape(value->integers())) : std::nullopt;
}

Shape dims_in(FreshSymbols& symbols, Term x, Range range) {
  const auto known = known_dims(x);
  return known ? *known : ops::read_dims(symbols, x, range);
}

Dim read_dim(FreshSymbols& symbols, Term x, Range range) {
  Dim dim = dims_in(symbols, as_scalar(x), range).front();
  if (dim.is_constant() && (dim.value() < range.low || dim.value() > range.high))
    fail("{} is not from {} to {}", dim, range.low, range.high);
  return dim;
}

Term arange(FreshSymbols& symbols, Term start, Term limit, Term delta) {
  const DType wide = arithmetic_dtype(start.dtype());
  Term values = counting(start.builder(), range_length(symbols, start, limit, delta), wide);
  if (ops::splat_value(delta) != 1) values = values * ops::cast(delta, wide);
  if (ops::splat_value(start) != 0) values = values + ops::cast(start, wide);
  return ops::cast(values, start.dtype());
}

Term for_axis(FreshSymbols& symbols, Term axis, std::int64_t rank, std::int64_t choices,
              FunctionRef<Term(std::int64_t)> body) {
  if (choices < 1) fail("a tensor of rank {} has no axis to work along", rank);
  const Dim given = read_dim(symbols, axis, {-rank, rank - 1});
  const Dim chosen = given % rank;
  axis.builder().require_at_most(chosen, choices - 1, "it cannot work along that axis");
  return chosen.is_constant() ? body(chosen.value())
                              : branch_on(axis.builder(), symbols, chosen, choices - 1, body);
}

Terms repeat(graph::Builder& builder, FreshSymbols& symbols, const Dim& count, const Terms& initial,
             std::size_t stacked, FunctionRef<Terms(const Dim&, const Terms&)> body) {
  const auto rest = [](const Terms& terms) { return part(terms, 1, terms.size()); };
  // `ops::loop` carries its condition first. Here the condition is always true, and `body` does not see it.
  const Term always = ops::scalar_of(builder, 1, DType::boolean);
  return rest(ops::loop(
      symbols, count, joined({always}, initial),
      [&](const Dim& iteration, const Terms& carried) {
        return joined({carried[0]}, body(iteration, rest(carried)));
      },
      stacked));
}

Term row_at(Term x, const Dim& iteration) {
  return x.dim(0) == 0 ? zeros(x.builder(), x.dtype(), part(x.shape(), 1, x.rank())) : pick(x, 0, iteration);
}

Terms pull_back(FreshSymbols& symbols, Term adjoint, FunctionRef<Term(const Terms&)> function,
                const Terms& variables) {
  // The function gets arguments of its own, so that no variable folds away or stands for two.
  const std::unique_ptr<graph::Block> block = adjoint.builder().region(
      mapped(variables, [](Term x) { return x.type(); }), [&](const Terms& arguments) {
        return Terms{ops::reshape(ops::cast(function(arguments), adjoint.dtype()), adjoint.shape())};
      });
  graph::Value* result = block->results().front();
  const gradient::Activity activity(*block, block->arguments(), result);
  gradient::ReverseBuilder reverse(adjoint.builder(), symbols, activity);
  gradient::Adjoints adjoints;
  reverse.record(*block, variables);
  reverse.send(adjoints, result, adjoint);
  try {
    reverse.backpropagate(*block, adjoints);
  } catch (const gradient::MissingRule& missing) {
    throw Error(missing.message);
  }
  return mapped(block->arguments(), [&](graph::Value* x) { return reverse.take_or_zeros(adjoints, x); });
}

}  // namespace ingot::lowerings
