#include "cli/inputs.hpp"

#include <algorithm>
#include <random>

#include "api/internals.hpp"
#include "frontend/numpy/numpy_files.hpp"
#include "frontend/onnx/importer.hpp"
#include "support/extension.hpp"

namespace ingot::cli {
namespace {

/// An array from a file. An image has none yet, since how it is decoded depends on the input that takes it.
struct Offer {
  std::string name;  ///< empty if it goes by position
  std::filesystem::path file;
  std::optional<Array> array;
};

bool is_input(const std::vector<Port>& ports, std::string_view name) {
  return std::ranges::count(ports, name, &Port::name) > 0;
}

/// Splits [NAME=]FILE, where either part may hold an equals sign.
Offer split(const std::string& argument, const std::vector<Port>& ports) {
  for (const Port& port : ports) {
    if (argument.starts_with(port.name + "=")) return {port.name, argument.substr(port.name.size() + 1)};
  }
  std::error_code no_such_file;
  const std::size_t equals = argument.find('=');
  if (equals != std::string::npos && !std::filesystem::exists(argument, no_such_file)) {
    api::find_input(ports, argument.substr(0, equals));  // throws
  }
  return {"", argument};
}

std::vector<Offer> offers_in_archive(const Offer& wanted, const std::vector<Port>& ports) {
  const std::vector<StoredArray> entries = open_npz(wanted.file);
  if (wanted.name.empty()) {
    return mapped(entries, [&](const StoredArray& entry) {
      // This is how numpy.savez names its positional arguments.
      const bool is_positional = entry.name.starts_with("arr_") && !is_input(ports, entry.name);
      return Offer{is_positional ? "" : entry.name, wanted.file, Internals::wrap(entry.read())};
    });
  }
  const auto found =
      entries.size() == 1 ? entries.begin() : std::ranges::find(entries, wanted.name, &StoredArray::name);
  if (found == entries.end()) fail("{} has no array {}", wanted.file.string(), quote(wanted.name));
  return {{wanted.name, wanted.file, Internals::wrap(found->read())}};
}

std::vector<Offer> offers_in(Offer offer, const std::vector<Port>& ports) {
  const std::string extension = extension_of(offer.file);
  if (extension == ".npz") return offers_in_archive(offer, ports);
  if (extension == ".npy") offer.array = Internals::wrap(read_npy(offer.file));
  if (extension == ".pb") {
    const auto [name, tensor] = import_onnx_tensor(offer.file);
    if (offer.name.empty() && is_input(ports, name)) offer.name = name;
    offer.array = Internals::wrap(tensor);
  }
  return {offer};
}

Array seeded_array(DType dtype, const Integers& shape, std::mt19937& random) {
  std::vector<double> values(product(to_shape(shape)).value());
  for (double& value : values) {
    const auto bits = static_cast<std::uint32_t>(random());
    value = is_float(dtype) ? (bits / 0x1p31) - 1 : bits % 2;
  }
  return Internals::wrap(Tensor::of_reals(dtype, shape, values));
}

}  // namespace

NamedArrays read_inputs(const Request& request, const std::vector<Port>& ports) {
  std::vector<Offer> named;
  std::vector<Offer> positional;
  for (const std::string& argument : request.inputs) {
    for (const Offer& offer : offers_in(split(argument, ports), ports)) {
      (offer.name.empty() ? positional : named).push_back(offer);
    }
  }

  NamedArrays arrays;
  const auto port_for = [&](const Offer& offer) -> const Port& {
    if (!offer.name.empty()) return ports[api::find_input(ports, offer.name)];
    for (const Port& port : ports) {
      if (!arrays.contains(port.name)) return port;
    }
    fail("no input is left for {}; the model takes {}", offer.file.string(), ports.size());
  };
  for (const Offer& offer : joined(named, positional)) {
    const Port& port = port_for(offer);
    if (arrays.contains(port.name)) fail("input {} is given twice", quote(port.name));
    arrays[port.name] = offer.array ? *offer.array : read_image(offer.file, port, request.images);
  }
  return arrays;
}

std::vector<Array> make_up_inputs(const std::vector<Port>& ports, NamedArrays given, const Options& sizes) {
  std::map<std::string, std::int64_t> symbols = sizes.dims;
  for (const auto& [symbol, value] : symbols) {
    const decltype(Port::shape)::value_type dim = symbol;
    if (std::ranges::none_of(ports, [&](const Port& port) { return contains(port.shape, dim); })) {
      fail("the model has no symbolic dim {}", quote(symbol));
    }
  }
  Shapes shapes = sizes.shapes;
  for (const auto& [name, array] : given) shapes[name] = array.shape();
  for (const auto& [name, shape] : shapes) {
    const Port& port = ports[api::find_input(ports, name)];
    for (std::size_t axis = 0; axis < std::min(shape.size(), port.shape.size()); ++axis) {
      if (const auto* symbol = std::get_if<std::string>(&port.shape[axis]))
        symbols.emplace(*symbol, shape[axis]);
    }
  }

  const Overloaded extent{
      [](std::int64_t number) { return number; },
      [&](const std::string& symbol) { return symbols.emplace(symbol, 1).first->second; }};
  std::mt19937 random(0);
  for (const Port& port : ports) {
    if (given.contains(port.name)) continue;
    shapes.emplace(port.name, mapped(port.shape, [&](const auto& dim) { return std::visit(extent, dim); }));
    given[port.name] = seeded_array(port.dtype, shapes[port.name], random);
  }
  return api::in_order(ports, given);
}

}  // namespace ingot::cli
