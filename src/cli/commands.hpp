// The subcommands. Each prints its result, or throws.
#pragma once

#include "api/importer.hpp"
#include "cli/terminal.hpp"
#include "driver/pipeline.hpp"
#include "driver/quantizer/quantizer.hpp"
#include "ingot/ingot.hpp"
#include "support/file.hpp"

namespace ingot::cli {

/// A profile keeps each kernel's time in each run.
inline constexpr std::int64_t most_profiled_runs = 10'000;

/// What the command line says.
struct Request {
  std::string model;
  /// The signature or the function to read, of a file that has several.
  std::string entry;
  Readers readers;
  Options options;
  bool json = false;
  std::string output;

  /// `module`, `static` or `shared`.
  std::string emit = "module";
  std::optional<std::string> library_name;
  std::string weights = "embedded";

  /// Each is FILE or NAME=FILE.
  std::vector<std::string> inputs;
  ImageOptions images;

  /// Of calibration, if it is not the scheme's.
  std::string method;

  std::int64_t warmup = 3;
  std::optional<std::int64_t> runs;
  double seconds = 2;
  bool on_device = false;
  /// The seconds that tuning may take.
  double budget = 60;

  std::optional<driver::Stage> stage;
  std::vector<std::string> passes;
  bool dot = false;

  std::optional<double> tolerance;
};

void compile(const Request& request);
void quantize(const Request& request);
void calibrate(const Request& request);
void run(const Request& request);
void bench(const Request& request);
void profile(const Request& request);
void tune(const Request& request);
void show(const Request& request);
void devices(const Request& request);
/// Returns whether compiled code agrees with the interpreter.
bool check(const Request& request);

Program read_model(const Request& request, const Progress& progress);

/// A source model that has been read, and quantized if that was asked for; and options that report progress
/// for as long as this lasts.
struct Source {
  explicit Source(const Request& request, quantization::Detail detail = quantization::Detail::weights);
  runtime::Image compile() const;

  Progress progress;
  Program program;
  Options options;
  std::optional<QuantizationReport> cost;
};

/// Compiles a source model, or loads a compiled one.
Model open_model(const Request& request);
/// The same without loading any code, so the model may be for another CPU.
runtime::Image open_image(const Request& request);

/// While this exists, no file that the command reads can be overwritten. It fails at once, before any long
/// work, if the output file cannot be written.
class OutputGuard : public InputGuard {
 public:
  explicit OutputGuard(const Request& request);
};

/// Whether the output file is standard output, which then gets no report.
bool writes_to_standard_output(const Request& request);

}  // namespace ingot::cli
