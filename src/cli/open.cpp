#include <sys/stat.h>
#include <unistd.h>

#include "api/engine.hpp"
#include "api/internals.hpp"
#include "api/quantization.hpp"
#include "cli/commands.hpp"
#include "runtime/module/variants.hpp"
#include "support/extension.hpp"

namespace ingot::cli {
namespace {

void refuse_compiler_options(const Request& request) {
  const Options& options = request.options;
  for (const auto& [flag, is_given] :
       {std::pair{"--target", options.target != Options().target},
        {"--precision", options.precision != Options().precision || options.scheme},
        {"--calibration", options.calibration.index() != 0},
        {"--rule", !options.rules.empty()},
        {"--budget", options.budget.has_value()},
        {"--entry", !request.entry.empty()},
        {"--shape", !options.shapes.empty()},
        {"--dim", !options.dims.empty()},
        {"--device", !options.devices.empty()},
        {"--disable", !options.disable.empty()},
        {"--tuning", std::holds_alternative<std::filesystem::path>(options.tuning)}}) {
    if (is_given) fail("{} is compiled already, and {} applies to a source model", request.model, flag);
  }
}

}  // namespace

Program read_model(const Request& request, const Progress& progress) {
  progress("reading the model");
  const auto reader = request.readers.find(extension_of(request.model));
  if (reader == request.readers.end())
    return Program::read(request.model, request.options.shapes, request.entry);
  if (!request.entry.empty()) fail("only a TFLite or TOSA file has entries to choose from");
  return reader->second(request.model);
}

Source::Source(const Request& request, quantization::Detail detail)
    : program(read_model(request, progress)), options(request.options) {
  options.progress = std::cref(progress);
  if (!api::asks_to_quantize(options)) return;
  Quantized quantized = api::quantize(program, options, detail);
  program = std::move(quantized.program);
  cost = std::move(quantized.report);
  options = api::after_quantization(options);
}

runtime::Image Source::compile() const { return api::compile_image(program, options); }

Model open_model(const Request& request) {
  Model model = [&] {
    if (api::is_compiled(request.model)) {
      refuse_compiler_options(request);
      return Model::load(request.model, request.options.threads);
    }
    const Source source(request);
    return ingot::compile(source.program, source.options);
  }();
  if (request.options.seed) model.reseed(*request.options.seed);
  runtime::expect_tensors(Internals::unwrap(model).signature());
  return model;
}

runtime::Image open_image(const Request& request) {
  if (api::is_compiled(request.model)) {
    refuse_compiler_options(request);
    return runtime::open_best(request.model, request.options.threads);
  }
  return Source(request).compile();
}

OutputGuard::OutputGuard(const Request& request) {
  // The runtime reads a compiled model and Python reads a .pt2, so the guard would not see those.
  protect(request.model);
  if (request.output.empty()) return;
  refuse_if_input(request.output);
  const bool is_folder = request.emit != "module";
  if (!is_folder) check_writable(request.output);
}

bool writes_to_standard_output(const Request& request) {
  struct stat output{};
  struct stat standard{};
  return ::stat(request.output.c_str(), &output) == 0 && ::fstat(STDOUT_FILENO, &standard) == 0 &&
         output.st_dev == standard.st_dev && output.st_ino == standard.st_ino;
}

}  // namespace ingot::cli
