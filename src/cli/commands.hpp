// The subcommands, and what they share. Each prints its result, or throws. They are clients of the public
// API.
#pragma once

#include "cli/terminal.hpp"
#include "ingot/ingot.hpp"

namespace ingot::cli {

/// The parsed command line.
struct Request {
  std::string model;
  /// The signature or the function to read from a file that has several.
  std::string entry;
  Readers readers;
  Options options;
  /// The flags that were given and that a compiled model must refuse.
  std::vector<std::string> source_flags;
  bool json = false;
  std::string output;

  /// `module`, `static` or `shared`.
  std::string emit = "module";
  std::optional<std::string> library_name;
  std::string weights = "embedded";

  /// The arguments of `-i`, each of which is FILE or NAME=FILE.
  std::vector<std::string> inputs;
  ImageOptions images;

  /// The calibration method, or empty for the scheme's own.
  std::string method;

  TimingOptions timing;
  bool on_device = false;
  double tuning_seconds = TuningOptions().seconds;

  std::optional<Stage> stage;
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

/// A source model, with options that report progress on the terminal. The progress line is erased when this
/// is destroyed, so a command prints its result only afterwards.
struct Source {
  explicit Source(const Request& request);

  Progress progress;
  Program program;
  Options options;
};

/// Returns whether the model is a compiled file. If so, throws if a flag for a source model was given.
bool takes_compiled_model(const Request& request);

/// Compiles a source model, or loads a compiled one.
Model open_model(const Request& request);

/// Returns whether the output file is standard output, in which case no report may be printed.
bool writes_to_standard_output(const Request& request);

}  // namespace ingot::cli
