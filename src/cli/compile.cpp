#include <chrono>

#include "cli/commands.hpp"
#include "cli/cost.hpp"
#include "support/file.hpp"

namespace ingot::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

Paths write_module(const Request& request, const Source& source) {
  write_file(request.output, source.compile().file_bytes());
  return {request.output};
}

Paths write_library(const Request& request, const Source& source) {
  const std::string stem = std::filesystem::path(request.model).stem();
  return export_library(source.program, request.output,
                        {.name = request.library_name.value_or(standalone::to_identifier(stem)),
                         .shared = request.emit == "shared",
                         .embed_weights = request.weights == "embedded"},
                        source.options);
}

}  // namespace

void compile(const Request& request) {
  const OutputGuard guard(request);
  const bool is_library = request.emit != "module";
  const auto start = std::chrono::steady_clock::now();
  const auto [files, cost] = [&] {
    const Source source(request, quantization::Detail::outputs);
    return std::pair(is_library ? write_library(request, source) : write_module(request, source),
                     source.cost);
  }();
  if (writes_to_standard_output(request)) return;
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  std::int64_t bytes = 0;
  for (const std::filesystem::path& file : files) {
    // The output may be a device or a pipe.
    if (is_regular_file(file)) bytes += static_cast<std::int64_t>(file_size(file));
  }
  const auto names =
      mapped(files, [](const std::filesystem::path& file) { return file.filename().string(); });
  Json report{{"output", request.output}, {"bytes", bytes}, {"seconds", seconds}};
  if (is_library) report["files"] = names;
  if (cost) report["quantization"] = to_json(*cost);
  if (request.json) return print_json(report);
  if (cost) print(summary_of(*cost));
  print(fmt::format("wrote {} ({}) in {}{}\n", printable(request.output), format_bytes(bytes),
                    format_seconds(seconds), is_library ? ": " + join(names) : ""));
}

}  // namespace ingot::cli
