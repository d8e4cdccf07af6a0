#include "api/importer.hpp"

#include "api/builder.hpp"
#include "frontend/lowerings/lowerings.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "transform/gradient/sweep.hpp"

namespace ingot::inline v1 {

struct Importer::State {
  graph::Function function;
  Lowerings lowerings{function};
  graph::Builder& builder = lowerings.builder();
  graph::Terms terms;

  Term number(graph::Term term) {
    terms.push_back(term);
    return terms.size() - 1;
  }
  Terms numbers(const graph::Terms& several) {
    return mapped(several, [&](graph::Term term) { return number(term); });
  }
  graph::Terms at(const Terms& numbers) const {
    return mapped(numbers, [&](Term number) { return terms.at(number); });
  }
};

Importer::Importer() : state_(std::make_unique<State>()) {}
Importer::~Importer() = default;

Extent Importer::remainder(const Extent& dividend, const Extent& divisor) {
  if (divisor.number() == 0) fail("the dim {} is divided by 0", dividend.text());
  return Internals::wrap(Internals::unwrap(dividend) % Internals::unwrap(divisor));
}

Extent Importer::minimum(const Extent& left, const Extent& right) {
  return Internals::wrap(min(Internals::unwrap(left), Internals::unwrap(right)));
}

Extent Importer::maximum(const Extent& left, const Extent& right) {
  return Internals::wrap(max(Internals::unwrap(left), Internals::unwrap(right)));
}

bool Importer::same(const Extent& left, const Extent& right) {
  return Internals::unwrap(left) == Internals::unwrap(right);
}

DType Importer::dtype(Term term) const { return state_->terms.at(term).dtype(); }

Extents Importer::shape(Term term) const {
  return mapped(state_->terms.at(term).shape(), [](const Dim& dim) { return Internals::wrap(dim); });
}

void Importer::set_origin(const std::string& name) { state_->builder.origins = {name}; }

Importer::Term Importer::input(const std::string& name, DType dtype, const Extents& shape) {
  return state_->number(
      state_->builder.term(state_->function.add_input(name, {dtype, Internals::unwrap(shape)})));
}

Importer::Term Importer::constant(const Array& array, const std::string& name, bool is_frozen) {
  const std::string_view role = is_frozen ? ops::role::frozen : ops::role::parameter;
  return state_->number(state_->builder.add(ops::Constant(Internals::unwrap(array), name, role)));
}

Importer::Term Importer::scalar(const Extent& value, DType dtype) {
  return state_->number(ops::scalar_of(state_->builder, Internals::unwrap(value), dtype));
}

Importer::Term Importer::scalar(double value, DType dtype) {
  return state_->number(ops::constant(state_->builder, Tensor::of_reals(dtype, {}, {value})));
}

Importer::Term Importer::apply(const std::string& name, const Terms& operands, const Attributes& attributes) {
  return state_->number(api::apply(state_->builder, name, state_->at(operands), attributes));
}

Importer::Terms Importer::lower(const std::string& name, const std::vector<std::optional<Term>>& inputs,
                                const Settings& settings, std::size_t outputs) {
  const graph::Terms terms = mapped(
      inputs, [&](std::optional<Term> input) { return input ? state_->terms.at(*input) : graph::Term(); });
  return state_->numbers(state_->lowerings.apply(name, terms, settings, outputs));
}

Extent Importer::read(Term scalar, std::int64_t low, std::int64_t high) {
  return Internals::wrap(
      ops::read_dims(state_->lowerings.symbols(), state_->terms.at(scalar), {low, high}).at(0));
}

void Importer::require_equal(const Extent& left, const Extent& right, const std::string& otherwise) {
  state_->builder.require_equal(Internals::unwrap(left), Internals::unwrap(right), otherwise);
}

void Importer::require_at_most(const Extent& left, const Extent& right, const std::string& otherwise) {
  state_->builder.require_at_most(Internals::unwrap(left), Internals::unwrap(right), otherwise);
}

Importer::Terms Importer::branch(Term condition, const std::function<Terms()>& if_true,
                                 const std::function<Terms()>& if_false) {
  return state_->numbers(ops::branch(
      state_->lowerings.symbols(), state_->terms.at(condition), [&] { return state_->at(if_true()); },
      [&] { return state_->at(if_false()); }));
}

Importer::Terms Importer::loop(const Terms& initial, const Body& body) {
  return state_->numbers(ops::loop(state_->lowerings.symbols(), dim_range.high, state_->at(initial),
                                   [&](const Dim& /*turn*/, const graph::Terms& carried) {
                                     return state_->at(body(state_->numbers(carried)));
                                   }));
}

/// The body is built apart, on arguments of its own, so that no variable folds away or stands for two.
Importer::Terms Importer::pull_back(const Terms& variables, const Body& body, Term adjoint) {
  const graph::Terms values = state_->at(variables);
  const std::unique_ptr<graph::Block> block = state_->builder.region(
      mapped(values, [](graph::Term value) { return value.type(); }),
      [&](const graph::Terms& arguments) { return state_->at(body(state_->numbers(arguments))); });
  graph::Value* result = block->results().at(0);

  const gradient::Activity activity(*block, block->arguments(), result);
  gradient::ReverseBuilder sweeper(state_->builder, state_->lowerings.symbols(), activity);
  gradient::Adjoints adjoints;
  sweeper.record(*block, values);
  sweeper.send(adjoints, result, state_->terms.at(adjoint));
  try {
    sweeper.backpropagate(*block, adjoints);
  } catch (const gradient::MissingRule& missing) {
    throw Error(missing.message);
  }
  return state_->numbers(mapped(
      block->arguments(), [&](graph::Value* variable) { return sweeper.take_or_zeros(adjoints, variable); }));
}

Program Importer::finish(const std::vector<std::string>& names, const Terms& outputs) {
  state_->function.output_names = names;
  state_->builder.yield(state_->at(outputs));
  state_->terms.clear();
  return api::finish(state_->function);
}

}  // namespace ingot::inline v1
