#include "ports.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "device_arrays.hpp"

namespace ingot::python {

nb::dict as_dict(nb::handle inputs) {
  if (nb::isinstance<nb::dict>(inputs)) return nb::borrow<nb::dict>(inputs);
  if (!nb::hasattr(inputs, "keys"))
    throw Error("run takes a dict of inputs; call the model to give them in order");
  nb::dict copy;
  copy.update(inputs);
  return copy;
}

std::string as_name(nb::handle name) {
  if (!nb::isinstance<nb::str>(name)) throw Error("the name of an input is not a string");
  return nb::cast<std::string>(name);
}

std::optional<std::uint64_t> as_seed(nb::handle seed) {
  if (seed.is_none()) return std::nullopt;
  std::uint64_t number = 0;
  if (!nb::hasattr(seed, "__index__") || !nb::try_cast(seed.attr("__index__")(), number))
    throw Error(std::string("a seed is an integer from 0 to 2**64 - 1, not ") + nb::repr(seed).c_str());
  return number;
}

std::vector<Port> inputs_with_variables(const Model& model) {
  std::vector<Port> ports = model.inputs();
  ports.insert(ports.end(), model.variables().begin(), model.variables().end());
  return ports;
}

NamedArrays from_dict(const std::vector<Port>& ports, nb::handle inputs, std::vector<nb::object>& keepers) {
  NamedArrays arrays;
  for (const auto& [key, input] : as_dict(inputs)) {
    const std::string name = as_name(key);
    const auto port = std::ranges::find(ports, name, &Port::name);
    arrays[name] = port != ports.end() ? from_python(input, *port, keepers.emplace_back()) : Array();
  }
  return arrays;
}

nb::dict to_dict(const std::vector<Port>& ports, const NamedArrays& arrays) {
  nb::dict named;
  for (const Port& port : ports) {
    if (const auto found = arrays.find(port.name); found != arrays.end())
      named[to_str(port.name)] = to_python(found->second);
  }
  return named;
}

}  // namespace ingot::python
