#include "import/graph/graph_file.hpp"

#include "graph/printer.hpp"
#include "import/graph/safetensors.hpp"
#include "import/numpy/numpy_files.hpp"
#include "language/language.hpp"
#include "support/extension.hpp"
#include "support/file.hpp"

namespace ingot {
namespace {

NamedTensors read_weights(const std::filesystem::path& path) {
  if (extension_of(path) != ".npz") return read_safetensors(path);
  NamedTensors weights;
  for (const auto& [name, tensor] : read_npz(path)) weights.emplace(name, tensor);
  return weights;
}

}  // namespace

graph::Program read_graph_file(const std::filesystem::path& path) {
  std::optional<NamedTensors> weights;
  const auto load = [&](const std::string& file, const std::string& name) {
    if (std::ranges::any_of(file, [](unsigned char letter) { return letter == '/' || letter < ' '; })) {
      fail("the weights file {} must be a plain name, of a file beside the text", quote(file));
    }
    if (!weights) weights = read_weights(path.parent_path() / file);
    const auto found = weights->find(name);
    if (found == weights->end()) fail("{} has no tensor {}", quote(file), quote(name));
    return found->second;
  };
  const SharedBytes text = map_file(path);
  return language::read(text.text(), path.string(), load);
}

void write_graph_file(const graph::Program& program, const std::filesystem::path& path) {
  NamedTensors weights;
  graph::PrintOptions options{.store = [&](const Tensor& tensor) {
    return weights.emplace(fmt::format("w{}", weights.size()), tensor).first->first;
  }};
  std::string text = to_string(program, options);
  if (!weights.empty()) {
    // Only now is it known that the text has a weights file to name.
    options.weights_file = path.filename().string() + ".safetensors";
    weights.clear();
    text = to_string(program, options);
    write_safetensors(weights, path.parent_path() / options.weights_file);
  }
  write_file(path, std::as_bytes(std::span(text)));
}

}  // namespace ingot
