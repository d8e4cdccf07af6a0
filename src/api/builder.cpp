// Implements the public `Builder` on top of Graph IR's.
#include <algorithm>

#include "api/internals.hpp"
#include "frontend/lowerings/basics.hpp"
#include "ir/graph/verifier.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/registry.hpp"

namespace ingot::inline v1 {

struct Builder::State {
  graph::Function function;
  graph::Builder builder{*function.body};
  graph::Terms outputs;

  /// Returns the builder. Throws if `finish` has moved the function into a program.
  graph::Builder& open() {
    if (function.body == nullptr) fail("the builder has finished its program; start another");
    return builder;
  }
};

struct Value::State {
  std::shared_ptr<Internals::Draft> draft;
  graph::Value* value;
  TensorType type;  ///< a copy, which outlasts the program
};

namespace {

/// Stores an attribute in an operator's field, and returns whether it is of the field's kind.
bool assign(const graph::Attribute& target, const Attribute& attribute) {
  const auto set = [](auto* field, auto value) {
    if (value) *field = *value;
    return value.has_value();
  };
  const Overloaded cases{
      [&]<class T>(T* field, const T& value) { return set(field, std::optional(value)); },
      [&](std::int64_t* field, const Extent& value) { return set(field, value.number()); },
      [&](double* field, const Extent& value) { return set(field, value.number()); },
      [&](Dim* field, const Extent& value) { return set(field, std::optional(Internals::unwrap(value))); },
      [&](Integers* field, const Extents& list) { return set(field, to_integers(Internals::unwrap(list))); },
      [&](Shape* field, const Extents& list) { return set(field, std::optional(Internals::unwrap(list))); },
      [&](Tensor* field, const Array& value) { return set(field, std::optional(Internals::unwrap(value))); },
      [](auto* /*field*/, const auto& /*value*/) { return false; },
  };
  return std::visit(cases, target.field, Internals::unwrap(attribute));
}

graph::Op make_operator(std::string_view name, const Attributes& attributes) {
  const std::vector<graph::Op>& all = ops::all_operators();
  const auto found = std::ranges::find(all, name, &graph::Operator::name);
  if (found == all.end()) fail("there is no operator {}", quote(name));

  std::unique_ptr<graph::Operator> op = (*found)->clone();
  const std::vector<graph::Attribute> fields = op->attributes();
  for (const auto& [key, value] : attributes) {
    const auto field = std::ranges::find(fields, key, &graph::Attribute::name);
    if (field == fields.end()) {
      const auto names = mapped(fields, [](const auto& known) { return std::string(known.name); });
      fail("{} has no attribute {}; it has {}", name, quote(key), names.empty() ? "none" : join(names));
    }
    if (!assign(*field, value)) fail("attribute {} of {} has the wrong kind of value", quote(key), name);
  }
  if (!op->defined_symbols().empty()) fail("the builder cannot apply {}, which defines a symbol", name);
  return op;
}

}  // namespace

Value Internals::wrap(const std::shared_ptr<Draft>& draft, graph::Term term) {
  return Value(std::make_shared<const Value::State>(Value::State{draft, term.value(), term.type()}));
}

graph::Term Internals::unwrap(const std::shared_ptr<Draft>& draft, const Value& value) {
  if (draft_of(value) != draft) fail("a value of one builder is used in another");
  return draft->open().term(value.state_->value);
}

const std::shared_ptr<Internals::Draft>& Internals::draft_of(const Value& value) {
  return value.state_->draft;
}

DType Value::dtype() const { return state_->type.dtype; }

Extents Value::shape() const {
  return mapped(state_->type.shape, [](const Dim& dim) { return Internals::wrap(dim); });
}

Extent Value::dim(std::int64_t axis) const {
  return Internals::wrap(state_->type.shape[lowerings::normalize_axis(axis, std::ssize(state_->type.shape))]);
}

Builder::Builder() : state_(std::make_shared<State>()) {}

Value Builder::input(const std::string& name, DType dtype, const Extents& shape) {
  graph::Builder& builder = state_->open();
  return Internals::wrap(state_,
                         builder.term(state_->function.add_input(name, {dtype, Internals::unwrap(shape)})));
}

Value Builder::constant(const Array& array) {
  return Internals::wrap(state_, ops::constant(state_->open(), Internals::unwrap(array)));
}

Value Builder::apply(std::string_view name, const std::vector<Value>& operands,
                     const Attributes& attributes) {
  const auto terms = mapped(operands, [&](const Value& value) { return Internals::unwrap(state_, value); });
  const graph::Op op = make_operator(name, attributes);
  // A function, unlike its bare operator, broadcasts dims that may turn out to be 1.
  const auto* map = dynamic_cast<const ops::Map*>(op.get());
  const bool is_function = map != nullptr && !terms.empty();
  return Internals::wrap(state_, is_function ? map->function(terms) : state_->open().add(op, terms));
}

void Builder::output(const std::string& name, const Value& value) {
  const graph::Term term = Internals::unwrap(state_, value);
  if (contains(state_->function.output_names, name)) fail("two outputs are named {}", quote(name));
  state_->function.output_names.push_back(name);
  state_->outputs.push_back(term);
}

Program Builder::finish() {
  graph::Builder& builder = state_->open();
  if (state_->outputs.empty()) fail("the program has no output; name one with Builder::output");
  builder.yield(state_->outputs);
  return api::finish(state_->function);
}

}  // namespace ingot::inline v1

namespace ingot::api {

Program finish(graph::Function& function) {
  Program program = Internals::wrap(std::move(function));
  // Type rules cannot see that a dim names a symbol which no input defines.
  if (const auto fault = graph::find_violation(Internals::unwrap(program).main()))
    throw Error(fault->message);
  return program;
}

}  // namespace ingot::api
