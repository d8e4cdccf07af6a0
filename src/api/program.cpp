// Implements `Program`, and chooses the importer for a file.
#include "api/internals.hpp"
#include "frontend/graph/graph_file.hpp"
#include "frontend/language/language.hpp"
#include "frontend/onnx/importer.hpp"
#include "frontend/tflite/importer.hpp"
#include "frontend/tosa/importer.hpp"
#include "ir/graph/printer.hpp"
#include "ir/graph/verifier.hpp"
#include "support/file.hpp"
#include "transform/rewrite/copier.hpp"

namespace ingot::inline v1 {

bool is_compiled(const std::filesystem::path& path) {
  constexpr std::string_view magic = "\x89INGOT";
  return extension_of(path) == ".ingot" || read_file_start(path, magic.size()) == magic;
}

const char* version() { return INGOT_VERSION; }

Program Internals::wrap(graph::Program program) {
  return Program(std::make_shared<const Program::State>(Program::State{std::move(program)}));
}

Program Internals::wrap(graph::Function function) {
  graph::Program program;
  program.functions.push_back(std::move(function));
  return wrap(std::move(program));
}

Program Program::read(const std::filesystem::path& path, const Shapes& shapes, const std::string& entry) {
  if (is_compiled(path)) fail("{} is compiled already; this needs its source model", path.string());
  if (extension_of(path) == ".pt2") {
    fail(
        "only PyTorch reads {}, so it needs Ingot's Python package: run `python -m ingot` with the same "
        "arguments, or call ingot.compile",
        path.string());
  }
  if (extension_of(path) == ".tflite")
    return Internals::wrap(import_tflite(read_file(path), path.string(), shapes, entry));
  if (extension_of(path) == ".mlir" || extension_of(path) == ".mlirbc")
    return Internals::wrap(import_tosa(read_file(path).text(), path.string(), shapes, entry));
  if (!entry.empty())
    fail("only a TFLite or TOSA file has entries to choose from, and {} is neither", path.string());
  return Internals::wrap(extension_of(path) == ".graph" ? read_graph_file(path) : import_onnx(path, shapes));
}

Program Program::from_onnx(std::string bytes, const Shapes& shapes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  const SharedBytes shared{{owner, reinterpret_cast<const std::byte*>(owner->data())}, owner->size()};
  return Internals::wrap(import_onnx(shared, "the model", shapes));
}

Program Program::parse(std::string_view text) { return Internals::wrap(language::read(text, "<text>")); }

Program Program::with_variables(const NamedArrays& initial_values) const {
  return Internals::wrap(map_versions(state_->program, [&](const graph::Function& source) {
    graph::Function copy = passes::copy_of(source);
    for (const auto& [name, array] : initial_values) {
      const std::size_t input = std::ranges::find(copy.input_names, name) - copy.input_names.begin();
      const DType dtype =
          input < copy.input_names.size() ? copy.body->arguments()[input]->dtype() : array.dtype();
      const Tensor initial = api::tensor_for({name, dtype}, array).copy();
      if (const auto fault = graph::find_variable_violation(copy, name, initial)) throw Error(*fault);
      copy.variables.insert_or_assign(name, initial);
    }
    return copy;
  }));
}

std::string Program::text() const { return to_string(state_->program); }

void Program::save(const std::filesystem::path& path) const {
  if (extension_of(path) != ".graph") fail("cannot save {}: a program's file ends in .graph", path.string());
  write_graph_file(state_->program, path);
}

}  // namespace ingot::inline v1
