// `ingot compile` writes a module or a stand-alone library.
#include <chrono>

#include "cli/commands.hpp"
#include "cli/quantization_report.hpp"

namespace ingot::cli {
namespace {

struct CompiledFiles {
  std::vector<std::filesystem::path> paths;
  std::optional<QuantizationReport> quantization;
};

CompiledFiles compile_to_files(const Request& request) {
  Source source(request);
  CompiledFiles files{{request.output}};
  // Exporting would quantize too, but would not report the errors.
  if (asks_to_quantize(source.options)) {
    Quantized quantized = ingot::quantize(source.program, source.options, /*by_layer=*/false);
    source.program = std::move(quantized.program);
    source.options = after_quantization(source.options);
    files.quantization = std::move(quantized.report);
  }
  if (request.emit == "module") {
    export_module(source.program, request.output, source.options);
    return files;
  }
  const LibraryOptions library{.name = request.library_name.value_or(default_library_name(request.model)),
                               .shared = request.emit == "shared",
                               .embed_weights = request.weights == "embedded"};
  files.paths = export_library(source.program, request.output, library, source.options);
  return files;
}

}  // namespace

void compile(const Request& request) {
  const bool is_library = request.emit != "module";
  const OutputGuard guard(request.model, request.output,
                          is_library ? OutputGuard::Kind::folder : OutputGuard::Kind::file);
  const auto start = std::chrono::steady_clock::now();
  const auto [files, quantization] = compile_to_files(request);
  if (writes_to_standard_output(request)) return;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  std::int64_t bytes = 0;
  std::vector<std::string> names;
  for (const std::filesystem::path& file : files) {
    names.push_back(file.filename());
    // The output may be a device or a pipe.
    if (is_regular_file(file)) bytes += static_cast<std::int64_t>(file_size(file));
  }
  Json report{{"output", request.output}, {"bytes", bytes}, {"seconds", seconds}};
  if (is_library) report["files"] = names;
  if (quantization) report["quantization"] = to_json(*quantization);
  if (request.json) return print_json(report);
  if (quantization) print(summary_of(*quantization));
  print(fmt::format("wrote {} ({}) in {}{}\n", printable(request.output), format_bytes(bytes),
                    format_seconds(seconds), is_library ? ": " + listed(names) : ""));
}

}  // namespace ingot::cli
