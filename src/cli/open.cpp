// Opens the model and the output that a request names.
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.hpp"

namespace ingot::cli {
namespace {

Program read_model(const Request& request, const Progress& progress) {
  progress("reading the model");
  const auto reader = request.readers.find(extension_of(request.model));
  if (reader == request.readers.end())
    return Program::read(request.model, request.options.shapes, request.entry);
  if (!request.entry.empty()) throw Error("only a TFLite or TOSA file has entries to choose from");
  return reader->second(request.model);
}

}  // namespace

Source::Source(const Request& request) : program(read_model(request, progress)), options(request.options) {
  options.progress = std::cref(progress);
}

bool takes_compiled_model(const Request& request) {
  if (!is_compiled(request.model)) return false;
  if (request.source_flags.empty()) return true;
  throw Error(fmt::format("{} is compiled already, and {} applies to a source model", request.model,
                          request.source_flags.front()));
}

Model open_model(const Request& request) {
  if (!takes_compiled_model(request)) {
    const Source source(request);
    return ingot::compile(source.program, source.options);
  }
  Model model = Model::load(request.model, request.options.threads);
  if (request.options.seed) model.reseed(*request.options.seed);
  return model;
}

bool writes_to_standard_output(const Request& request) {
  struct stat output{};
  struct stat standard{};
  return ::stat(request.output.c_str(), &output) == 0 && ::fstat(STDOUT_FILENO, &standard) == 0 &&
         output.st_dev == standard.st_dev && output.st_ino == standard.st_ino;
}

}  // namespace ingot::cli
