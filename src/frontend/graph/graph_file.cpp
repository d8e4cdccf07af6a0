#include "frontend/graph/graph_file.hpp"

#include "frontend/graph/safetensors.hpp"
#include "frontend/language/language.hpp"
#include "frontend/numpy/numpy_files.hpp"
#include "ir/graph/printer.hpp"
#include "support/extension.hpp"
#include "support/file.hpp"

namespace ingot {
namespace {

NamedTensors read_weights(const std::filesystem::path& path) {
  if (extension_of(path) != ".npz") return read_safetensors(path);
  NamedTensors weights;
  for (const StoredArray& array : open_npz(path)) weights.emplace(array.name, array.read());
  return weights;
}

/// Returns the path of a weights file. If `text` is a symbolic link, this looks first beside the link's
/// target, where saving puts the weights, and then beside the link, as a store that links each file to a blob
/// needs.
std::filesystem::path find_weights(const std::filesystem::path& text, const std::string& name) {
  const std::filesystem::path beside_target = follow_links(text).parent_path() / name;
  std::error_code unreachable;
  return std::filesystem::exists(beside_target, unreachable) ? beside_target : text.parent_path() / name;
}

}  // namespace

graph::Program read_graph_file(const std::filesystem::path& path) {
  std::optional<NamedTensors> weights;
  const auto load = [&](const std::string& file, const std::string& name) {
    if (std::ranges::any_of(file, [](unsigned char letter) { return letter == '/' || letter < ' '; })) {
      fail("the weights file {} must be a plain name, of a file beside the text", quote(file));
    }
    if (!weights) weights = read_weights(find_weights(path, file));
    const auto found = weights->find(name);
    if (found == weights->end()) fail("{} has no tensor {}", quote(file), quote(name));
    return found->second;
  };
  const SharedBytes text = read_file(path);
  return language::read(text.text(), path.string(), load);
}

void write_graph_file(const graph::Program& program, const std::filesystem::path& path) {
  NamedTensors weights;
  graph::PrintOptions options{.store = [&](const Tensor& tensor) {
    return weights.emplace(fmt::format("w{}", weights.size()), tensor).first->first;
  }};
  std::string text = to_string(program, options);
  if (weights.empty()) return write_file(path, std::as_bytes(std::span(text)));

  // The text must name its weights file, so it is printed again now that it is known to have one.
  const std::filesystem::path target = follow_links(path);
  options.weights_file = target.filename().string() + ".safetensors";
  weights.clear();
  text = to_string(program, options);
  write_files({{.path = target.parent_path() / options.weights_file,
                .bytes = encode_safetensors(weights),
                .sibling = path},
               {.path = path, .bytes = std::as_bytes(std::span(text))}});
}

}  // namespace ingot
