// Matches a caller's arrays to a model's inputs, by name, and converts their dtypes.
#include "api/internals.hpp"
#include "ir/ops/generators.hpp"

namespace ingot {
namespace {

std::size_t find_port(const std::vector<Port>& ports, std::string_view name, std::string_view kind,
                      std::string_view verb) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return found - ports.begin();
  const auto names = mapped(ports, [](const Port& port) { return quote(port.name); });
  fail("the model has no {} {}; it {} {}", kind, quote(name), verb, names.empty() ? "none" : join(names));
}

}  // namespace

std::vector<Port> api::publish(const runtime::Signature& signature, const std::vector<runtime::Port>& ports) {
  const auto publish_dim = [&](const runtime::Extent& dim) -> decltype(Port::shape)::value_type {
    if (const auto* number = std::get_if<std::int64_t>(&dim)) return *number;
    return describe(signature, dim);
  };
  return mapped(ports, [&](const runtime::Port& port) {
    return Port{port.name, port.dtype, mapped(port.dims, publish_dim), port.data_type};
  });
}

std::size_t api::find_input(const std::vector<Port>& inputs, std::string_view name) {
  return find_port(inputs, name, "input", "takes");
}

std::size_t api::find_output(const std::vector<Port>& outputs, std::string_view name) {
  return find_port(outputs, name, "output", "gives");
}

void api::refuse_missing(const Port& input) {
  fail("input {} is missing; the model takes {}", quote(input.name), type_of(input));
}

std::vector<Array> api::in_order(const std::vector<Port>& inputs, const NamedArrays& arrays) {
  // An unknown name is reported before a missing input, which it may be a misspelling of.
  const auto is_given = [&](const Port& port) { return arrays.contains(port.name); };
  if (std::ranges::count_if(inputs, is_given) != std::ssize(arrays)) {
    for (const auto& [name, array] : arrays) find_input(inputs, name);
  }
  return mapped(inputs, [&](const Port& port) {
    const auto found = arrays.find(port.name);
    if (found == arrays.end()) refuse_missing(port);
    return found->second;
  });
}

Array api::converted(const Port& input, const Array& array) {
  const DType from = array.dtype();
  const DType to = input.dtype;
  if (from == to) return array;
  if (is_float(from) && is_float(to)) {
    return Internals::wrap(Tensor::of_reals(to, array.shape(), Internals::unwrap(array).reals()))
        .to(array.place());
  }
  if (!is_integer(from) || !is_integer(to)) return array;

  const Integers values = Internals::unwrap(array).integers();
  for (const std::int64_t value : values) {
    const bool has_wrapped = from == DType::u64 && value < 0;
    if (has_wrapped || !ops::fits(value, to)) {
      fail("input {} holds the {} value {}; the model takes {}", quote(input.name), name_of(from),
           has_wrapped ? std::to_string(static_cast<std::uint64_t>(value)) : std::to_string(value),
           type_of(input));
    }
  }
  return Internals::wrap(Tensor::of_integers(to, array.shape(), values)).to(array.place());
}

Tensor api::tensor_for(const Port& input, const Array& array) {
  if (is_float(input.dtype) && array.shape().empty()) return Tensor::of_reals(input.dtype, {}, array.reals());
  return Internals::unwrap(converted(input, array));
}

std::vector<Array> api::converted(const std::vector<Port>& inputs, std::span<const Array> arrays) {
  std::vector<Array> results(arrays.begin(), arrays.end());
  if (arrays.size() != inputs.size()) return results;
  for (std::size_t i = 0; i < inputs.size(); ++i) results[i] = converted(inputs[i], arrays[i]);
  return results;
}

std::vector<runtime::Input> api::as_inputs(std::span<const Array> arrays) {
  return mapped(arrays, [](const Array& array) {
    return runtime::Input{array.dtype(), array.shape(), Internals::data_of(array), 0, array.place()};
  });
}

}  // namespace ingot
