// Compiles a stand-alone library, and writes its files.
#include "ingot/library.hpp"

#include "api/internals.hpp"
#include "backend/standalone/library.hpp"
#include "driver/pipeline.hpp"
#include "support/file.hpp"

namespace ingot::inline v1 {
namespace {

/// Throws if writing `path` would overwrite a .weights file that is not a library's. An ONNX model's external
/// data is often called NAME.weights too.
void refuse_foreign_weights(const std::filesystem::path& path) {
  std::error_code no_such_file;
  if (path.extension() != ".weights" || !std::filesystem::is_regular_file(path, no_such_file)) return;
  if (!standalone::weights_magic.starts_with(read_file_start(path, standalone::weights_magic.size()))) {
    fail("{} exists and does not hold the weights of a library; remove it, or choose another folder or name",
         path.string());
  }
}

}  // namespace

std::vector<std::filesystem::path> export_library(const Program& program, const std::filesystem::path& folder,
                                                  const LibraryOptions& library, const Options& options) {
  const auto [source, remaining] = api::apply_quantization(program, options);
  const auto files = driver::compile_library(Internals::unwrap(source), api::resolve(remaining),
                                             {library.name, library.shared, library.embed_weights});
  std::error_code fault;
  std::filesystem::create_directories(folder, fault);
  if (fault) fail("cannot make the folder {}: {}", folder.string(), fault.message());

  std::vector<FileToWrite> outputs;
  for (const standalone::File& file : files) {
    const std::filesystem::path path = folder / file.name;
    if (file.is_example && std::filesystem::exists(path)) continue;
    refuse_foreign_weights(path);
    outputs.push_back({path, std::as_bytes(std::span(file.contents))});
  }
  write_files(outputs);
  return mapped(outputs, [](const FileToWrite& output) { return output.path; });
}

std::string default_library_name(const std::filesystem::path& model) {
  return standalone::to_identifier(model.stem().string());
}

}  // namespace ingot::inline v1
