// Reads and writes files of arrays, matches their arrays to a model's inputs, and makes up missing inputs.
#include <algorithm>
#include <random>

#include "api/internals.hpp"
#include "frontend/numpy/numpy_files.hpp"
#include "frontend/onnx/importer.hpp"
#include "support/file.hpp"

namespace ingot::inline v1 {
namespace {

/// An array that has been found in a file, and has yet to be matched to an input.
struct FoundArray {
  /// The name of its input, or empty if it is matched by position.
  std::string name;
  std::filesystem::path file;
  /// Empty for an image, which cannot be decoded until its input is known.
  std::optional<Array> array;
};

bool is_input(const std::vector<Port>& inputs, std::string_view name) {
  return std::ranges::count(inputs, name, &Port::name) > 0;
}

std::vector<FoundArray> arrays_in_archive(const InputSource& source, const std::vector<Port>& inputs) {
  const std::vector<StoredArray> entries = open_npz(source.path);
  if (source.input.empty()) {
    return mapped(entries, [&](const StoredArray& entry) {
      // numpy.savez names its positional arguments arr_0, arr_1 and so on.
      const bool is_positional = entry.name.starts_with("arr_") && !is_input(inputs, entry.name);
      return FoundArray{is_positional ? "" : entry.name, source.path, Internals::wrap(entry.read())};
    });
  }
  const auto found =
      entries.size() == 1 ? entries.begin() : std::ranges::find(entries, source.input, &StoredArray::name);
  if (found == entries.end()) fail("{} has no array {}", source.path.string(), quote(source.input));
  return {{source.input, source.path, Internals::wrap(found->read())}};
}

std::vector<FoundArray> arrays_in(const InputSource& source, const std::vector<Port>& inputs) {
  if (!source.input.empty()) api::find_input(inputs, source.input);  // This refuses an unknown name.
  const std::string extension = extension_of(source.path);
  if (extension == ".npz") return arrays_in_archive(source, inputs);
  FoundArray found{source.input, source.path};
  if (extension == ".npy") found.array = read_array(source.path);
  if (extension == ".pb") {
    const auto [name, tensor] = import_onnx_tensor(source.path);
    if (found.name.empty() && is_input(inputs, name)) found.name = name;
    found.array = Internals::wrap(tensor);
  }
  return {found};
}

Array pseudorandom_array(DType dtype, const Integers& shape, std::mt19937& random) {
  std::vector<double> values(product(to_shape(shape)).value());
  for (double& value : values) {
    const auto bits = static_cast<std::uint32_t>(random());
    value = is_float(dtype) ? (bits / 0x1p31) - 1 : bits % 2;
  }
  return Internals::wrap(Tensor::of_reals(dtype, shape, values));
}

}  // namespace

Array read_array(const std::filesystem::path& path) {
  return Internals::wrap(extension_of(path) == ".pb" ? import_onnx_tensor(path).second : read_npy(path));
}

bool takes_one_array(const std::filesystem::path& path, std::size_t outputs) {
  if (extension_of(path) != ".npy") return false;
  if (outputs == 1) return true;
  fail("{} can hold one array, and the model has {} outputs; write them to a .npz file", path.string(),
       outputs);
}

void write_arrays(const std::filesystem::path& path, std::span<const std::pair<std::string, Array>> arrays) {
  const auto entries = mapped(
      arrays, [](const auto& named) { return ArchiveEntry{named.first, Internals::unwrap(named.second)}; });
  if (!takes_one_array(path, entries.size())) return write_npz(path, entries);
  const std::string file = encode_npy(entries.front().tensor);
  write_file(path, std::as_bytes(std::span(file)));
}

NamedArrays read_inputs(const std::vector<InputSource>& sources, const std::vector<Port>& inputs,
                        const ImageOptions& images) {
  std::vector<FoundArray> named;
  std::vector<FoundArray> positional;
  for (const InputSource& source : sources) {
    for (const FoundArray& found : arrays_in(source, inputs))
      (found.name.empty() ? positional : named).push_back(found);
  }

  NamedArrays arrays;
  const auto input_for = [&](const FoundArray& found) -> const Port& {
    if (!found.name.empty()) return inputs[api::find_input(inputs, found.name)];
    for (const Port& input : inputs) {
      if (!arrays.contains(input.name)) return input;
    }
    fail("no input is left for {}; the model takes {}", found.file.string(), inputs.size());
  };
  for (const FoundArray& found : joined(named, positional)) {
    const Port& input = input_for(found);
    if (arrays.contains(input.name)) fail("input {} is given twice", quote(input.name));
    arrays[input.name] = found.array ? *found.array : read_image(found.file, input, images);
  }
  return arrays;
}

NamedArrays complete_inputs(const std::vector<Port>& inputs, NamedArrays given, Shapes shapes,
                            std::map<std::string, std::int64_t> dims,
                            std::map<std::string, std::int64_t> typical_dims) {
  for (const auto& [symbol, value] : dims) {
    const decltype(Port::shape)::value_type dim = symbol;
    if (std::ranges::none_of(inputs, [&](const Port& input) { return contains(input.shape, dim); }))
      fail("the model has no symbolic dim {}", quote(symbol));
  }
  for (const auto& [name, array] : given) shapes[name] = array.shape();
  for (const auto& [name, shape] : shapes) {
    const Port& input = inputs[api::find_input(inputs, name)];
    for (std::size_t axis = 0; axis < std::min(shape.size(), input.shape.size()); ++axis) {
      if (const auto* symbol = std::get_if<std::string>(&input.shape[axis]))
        dims.emplace(*symbol, shape[axis]);
    }
  }
  dims.merge(typical_dims);

  const Overloaded extent{[](std::int64_t number) { return number; },
                          [&](const std::string& symbol) { return dims.emplace(symbol, 1).first->second; }};
  std::mt19937 random(0);
  for (const Port& input : inputs) {
    shapes.emplace(input.name, mapped(input.shape, [&](const auto& dim) { return std::visit(extent, dim); }));
    given.insert_or_assign(input.name, given.contains(input.name)
                                           ? api::converted(input, given.at(input.name))
                                           : pseudorandom_array(input.dtype, shapes.at(input.name), random));
  }
  return given;
}

}  // namespace ingot::inline v1
