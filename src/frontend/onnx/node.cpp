#include "frontend/onnx/node.hpp"

#include "frontend/onnx/operators.hpp"

namespace ingot::onnx {

Node::Node(Translator& translator, const NodeProto& proto, std::int64_t opset, Values inputs)
    : translator_(translator),
      proto_(proto),
      opset_(opset),
      inputs_(std::move(inputs)),
      is_input_read_(inputs_.size()) {}

Value Node::value(std::size_t input) {
  if (!has_input(input)) fail("its input {} is missing", input);
  is_input_read_[input] = true;
  return inputs_[input];
}

Values Node::values(std::size_t first) {
  return mapped(count_from(first, std::ssize(inputs_)), [&](std::size_t input) { return value(input); });
}

Term Node::operator[](std::size_t input) { return value(input).tensor(); }

Term Node::optional(std::size_t input) { return has_input(input) ? (*this)[input] : Term(); }

Terms Node::inputs(std::size_t first) { return joined({(*this)[first]}, tensors_of(values(first + 1))); }

bool Node::wants_output(std::size_t output) const {
  return output < output_count() && !proto_.outputs[output].empty();
}

bool Node::has(std::string_view name) const {
  return std::ranges::find(proto_.attributes, name, &AttributeProto::name) != proto_.attributes.end();
}

template <class Kind>
Kind Node::attribute(std::string_view name, std::string_view kind, std::optional<Kind> fallback) {
  attributes_read_.push_back(name);
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  if (found == proto_.attributes.end()) {
    if (!fallback) fail("its attribute {} is missing", name);
    return *std::move(fallback);
  }
  if (!std::holds_alternative<Kind>(found->value)) fail("its attribute {} is not {}", name, kind);
  return std::get<Kind>(found->value);
}

std::int64_t Node::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  return attribute(name, "an integer", fallback);
}

double Node::real(std::string_view name, std::optional<double> fallback) {
  return attribute(name, "a float", fallback);
}

Integers Node::integers(std::string_view name, std::optional<Integers> fallback) {
  return attribute(name, "a list of integers", std::move(fallback));
}

Reals Node::reals(std::string_view name, std::optional<Reals> fallback) {
  return attribute(name, "a list of floats", std::move(fallback));
}

std::string_view Node::text(std::string_view name) { return attribute<std::string_view>(name, "a string"); }

Tensor Node::tensor(std::string_view name) {
  const auto proto = attribute<std::shared_ptr<const TensorProto>>(name, "a tensor");
  return in_context([&] { return fmt::format("attribute {}", name); },
                    [&] { return translator_.tensors.read(*proto); });
}

std::string_view Node::choice(std::string_view name, const Names& choices) {
  const auto value = attribute<std::string_view>(name, "a string", choices.front());
  if (!contains(choices, value))
    fail("{} = {} is not supported; the choices are {}", name, quote(value), join(mapped(choices, quote)));
  return value;
}

Names Node::strings(std::string_view name, std::optional<Names> fallback) {
  return attribute(name, "a list of strings", std::move(fallback));
}

Tensor Node::sparse_tensor(std::string_view name) {
  return translator_.tensors.read(
      *attribute<std::shared_ptr<const SparseTensorProto>>(name, "a sparse tensor"));
}

const TypeProto& Node::type(std::string_view name) {
  return *attribute<std::shared_ptr<const TypeProto>>(name, "a type");
}

const GraphProto& Node::graph(std::string_view name) {
  return *attribute<std::shared_ptr<const GraphProto>>(name, "a graph");
}

void Node::expect(std::string_view name, std::int64_t supported) {
  const std::int64_t value = integer(name, supported);
  if (value != supported) fail("{} = {} is not supported", name, value);
}

void Node::disregard(const Names& names) { attributes_read_ = joined(attributes_read_, names); }

std::int64_t Node::axis(Term x, std::optional<std::int64_t> fallback) {
  return normalize_axis(integer("axis", fallback), x.rank());
}

Dims Node::dims(Term x, Range range) const { return dims_in(symbols(), x, range); }

std::optional<Dims> Node::list(std::string_view name, std::size_t input, Range range) {
  if (has(name)) return to_shape(integers(name));
  const Term given = optional(input);
  return given ? std::optional(dims(given, range)) : std::nullopt;
}

std::optional<Integers> Node::axes(std::size_t input, std::int64_t rank) {
  const auto given = list("axes", input);
  if (!given) return std::nullopt;
  Integers axes;
  for (const Dim& axis : *given) {
    if (!axis.is_constant()) fail("axes that are known only at run time are not supported");
    const std::int64_t normal = normalize_axis(axis.value(), rank);
    if (contains(axes, normal)) fail("the axes {} repeat", *given);
    axes.push_back(normal);
  }
  return axes;
}

Terms Node::apply(std::string_view name, std::int64_t opset, const Terms& inputs) {
  const Operator* entry = find_operator(name, opset);
  if (entry == nullptr) fail("there is no {} in opset {}", name, opset);
  Node other(translator_, proto_, opset, Values(inputs.begin(), inputs.end()));
  const Values outputs = entry->translate(other).values;
  disregard(other.attributes_read_);
  return mapped(outputs, [](const Value& output) { return output.is_given() ? output.tensor() : Term(); });
}

void Node::refuse_unread() const {
  for (const AttributeProto& attribute : proto_.attributes) {
    if (!contains(attributes_read_, attribute.name))
      fail("its attribute {} is not supported", quote(attribute.name));
  }
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (has_input(i) && !is_input_read_[i])
      fail("its input {} ({}) is not supported", i, quote(proto_.inputs[i]));
  }
}

}  // namespace ingot::onnx
