#include "frontend/graph/graph_file.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "frontend/language/host.hpp"
#include "frontend/numpy/numpy_files.hpp"
#include "frontend/safetensors/safetensors.hpp"
#include "ir/graph/printer.hpp"
#include "support/file.hpp"

namespace ingot {
namespace {

NamedTensors read_weights(const std::filesystem::path& path) {
  if (extension_of(path) != ".npz") return read_safetensors(path);
  NamedTensors weights;
  for (const StoredArray& array : open_npz(path)) weights.emplace(array.name, array.read());
  return weights;
}

/// The text and its weights are replaced one after the other, so a kill can leave one old and one new. A name
/// that depends on the contents makes the lookup fail then, in any release.
std::string name_by_contents(const Tensor& tensor, std::size_t position) {
  return fmt::format("w{}_{:016x}", position, XXH64(tensor.dense().data(), tensor.bytes(), 0));
}

}  // namespace

graph::Program read_graph_file(const std::filesystem::path& path) {
  std::optional<NamedTensors> weights;
  const auto load = [&](const std::string& file, const std::string& name) {
    if (!weights) weights = read_weights(language::find_beside(path, "weights file", file));
    const auto found = weights->find(name);
    if (found == weights->end())
      fail("{} has no tensor {}; it may not be the file that was saved with this text", quote(file),
           quote(name));
    return found->second;
  };
  const SharedBytes text = read_file(path);
  return language::read_with_imports(text.text(), path, load);
}

void write_graph_file(const graph::Program& program, const std::filesystem::path& path) {
  const std::filesystem::path target = follow_links(path);
  NamedTensors weights;
  const auto store = [&](const Tensor& tensor) {
    return weights.emplace(name_by_contents(tensor, weights.size()), tensor).first->first;
  };
  const graph::PrintOptions options{.store = store,
                                    .weights_file = target.filename().string() + ".safetensors"};
  std::string text = to_string(program, options);
  if (weights.empty()) {
    text = to_string(program);  // which names no weights file
    return write_file(path, std::as_bytes(std::span(text)));
  }
  write_files({{.path = target.parent_path() / options.weights_file,
                .bytes = encode_safetensors(weights),
                .sibling = path},
               {.path = path, .bytes = std::as_bytes(std::span(text))}});
}

}  // namespace ingot
