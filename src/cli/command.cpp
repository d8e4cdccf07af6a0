// The grammar of the command line, and the exit status. The flags of compile options are in flags.cpp.
#include "ingot/tools/command.hpp"

#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/flags.hpp"
#include "cli/language.hpp"
#include "cli/profile_views.hpp"
#include "ingot/option_table.hpp"

namespace ingot::cli {
namespace {

enum Status : std::uint8_t { success = 0, failure = 1, wrong_usage = 2 };

const std::map<std::string, Stage> stages{{"graph", Stage::graph},   {"optimized", Stage::optimized},
                                          {"fused", Stage::fused},   {"instr", Stage::instr},
                                          {"kernel", Stage::kernel}, {"source", Stage::source},
                                          {"llvm", Stage::llvm},     {"asm", Stage::assembly}};

/// Adds a flag that takes one argument each time, which the help calls `placeholder`.
CLI::Option* add_value(CLI::App& command, const std::string& flag, const std::string& placeholder,
                       auto& value, const std::string& help) {
  return command.add_option(flag, value, help)->option_text(placeholder)->allow_extra_args(false);
}

void add_image_flags(CLI::App& command, Request& request) {
  add_value(command, "--mean", "R,G,B", request.images.mean,
            "Subtract from an image's pixels, which go from 0 to 1")
      ->delimiter(',');
  add_value(command, "--std", "R,G,B", request.images.deviation, "Then divide them by this")
      ->delimiter(',')
      ->check(CLI::PositiveNumber);
  add_value(command, "--fit", "HOW", request.images.fit,
            "How an image is resized: stretch (the default), letterbox or crop")
      ->check(CLI::IsMember({"stretch", "letterbox", "crop"}));
  add_value(command, "--fill", "V", request.images.fill,
            "The grey of a letterbox's bars, from 0 (the default) to 1")
      ->check(CLI::Range(0.0, 1.0))
      ->needs("--fit");
}

/// Applies the flags that refine an option: how calibration reads images, and its method.
void refine_quantization(Request& request) {
  Options& options = request.options;
  const auto& [mean, deviation, fit, fill] = request.images;
  if (auto* files = std::get_if<CalibrationFiles>(&options.calibration))
    *files = CalibrationFiles{files->path, mean, deviation, fit, fill};
  if (request.method.empty()) return;
  Scheme scheme = Scheme::named("int8");
  scheme.method = request.method;
  bool is_used = options.precision == "int8";
  if (is_used) {
    options.precision = Options().precision;
    options.scheme = scheme;
  }
  for (auto& [name, rule] : options.rules) {
    if (std::get<std::string>(rule) != "int8") continue;
    rule = scheme;
    is_used = true;
  }
  if (!is_used) throw CLI::ValidationError("--method", "only the precision int8 has ranges to choose");
}

/// Adds a subcommand that takes a model, with the flags that all of those share.
CLI::App& add_command(CLI::App& app, Request& request, const std::string& name, const std::string& help,
                      bool runs_model = false) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_value(command, "MODEL", " ", request.model,
            "An .onnx, .tflite, .pt2, .mlir, .mlirbc, .graph or .ingot file")
      ->required();
  add_value(command, "--entry", "NAME", request.entry,
            "The signature of a TFLite file, or the function of a TOSA file");
  add_option_flags(command, request.options, runs_model);
  add_value(command, "--method", "M", request.method,
            "How data gives a range: mse (the default), minmax, percentile or kl")
      ->needs("--calibration");
  add_image_flags(command, request);
  command.parse_complete_callback([&] {
    try {
      check_options(request.options);
    } catch (const Error& error) {
      throw CLI::ValidationError(error.what());
    }
    request.source_flags = source_flags_in(command, request.options);
    if (!request.entry.empty()) request.source_flags.emplace_back("--entry");
    refine_quantization(request);
  });
  command.add_flag("--json", request.json, "Report in JSON")->option_text(" ");
  return command;
}

void add_inputs(CLI::App& command, Request& request) {
  add_value(command, "-i,--input", "[NAME=]FILE", request.inputs,
            "A .npy, .npz or ONNX .pb file, or an image");
}

void define_compile(CLI::App& app, Request& request) {
  CLI::App& command = add_command(app, request, "compile", "Compile a model to a .ingot file or a C library");
  add_value(command, "-o,--output", "OUT", request.output, "The file to write, or a library's folder")
      ->required();
  add_value(command, "--emit", "KIND", request.emit, "module (the default), or a static or shared library")
      ->check(CLI::IsMember({"module", "static", "shared"}));
  add_value(command, "--name", "NAME", request.library_name,
            "The name of a library and its functions (default: the model's)");
  add_value(command, "--weights", "WHERE", request.weights,
            "Where a library's weights are: embedded (the default), or in a file")
      ->check(CLI::IsMember({"embedded", "file"}));
  command.callback([&] {
    for (const char* flag : {"--name", "--weights"}) {
      if (request.emit == "module" && command.count(flag) > 0)
        throw CLI::ValidationError(flag, "this is for a library; add --emit static or --emit shared");
    }
    compile(request);
  });
}

void define_quantize(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "quantize", "Quantize a model, and report each layer's error");
  command.get_option("--precision")->description("int8 (the default), w8, w4, w8a8 or w4a8");
  command.preparse_callback([&](std::size_t /*arguments*/) { request.options.precision = "int8"; });
  add_value(command, "-o,--output", "OUT.graph", request.output, "Write the quantized program");
  command.callback([&] { quantize(request); });
}

void define_calibrate(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "calibrate", "Save a profile of a model's activations, for --calibration");
  command.get_option("--calibration")->required();
  add_value(command, "-o,--output", "PROFILE.json", request.output, "The file to write")->required();
  command.callback([&] { calibrate(request); });
}

void define_run(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "run", "Run a model once, and summarize its outputs", /*runs_model=*/true);
  add_inputs(command, request);
  add_value(command, "-o,--output", "OUT.npz|OUT.npy", request.output, "Write the outputs");
  command.callback([&] { run(request); });
}

void add_timing(CLI::App& command, Request& request, std::int64_t most_runs) {
  const auto runs_from = [=](std::int64_t least) { return CLI::Range(least, most_runs); };
  add_value(command, "--warmup", "N", request.timing.warmup, "Untimed runs (default: 3)")
      ->check(runs_from(0));
  add_value(command, "--runs", "N", request.timing.runs, "Time exactly this many runs")->check(runs_from(1));
  add_value(command, "--seconds", "S", request.timing.seconds, "Time runs for this long (default: 2)")
      ->check(CLI::Range(0.0, 3600.0))
      ->excludes("--runs");
}

void define_bench(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "bench", "Measure a model's latency and throughput", /*runs_model=*/true);
  add_inputs(command, request);
  add_timing(command, request, 100'000'000);
  command.add_flag("--on-device", request.on_device, "Keep the inputs and outputs in a GPU's memory")
      ->option_text(" ");
  command.callback([&] { bench(request); });
}

void define_profile(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "profile", "Measure each kernel against this machine's roofline");
  add_inputs(command, request);
  add_timing(command, request, ProfileReport::most_runs);
  const auto has_view = [](const std::string& file) {
    return view_for(file) != nullptr ? "" : fmt::format("{:?} ends in neither .html nor .json", file);
  };
  add_value(command, "-o,--output", "REPORT.html|TRACE.json", request.output,
            "Also write a page, or a Chrome trace")
      ->check(has_view);
  command.callback([&] { profile(request); });
}

void define_tune(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "tune", "Find faster kernels by measuring, for later compiles to use");
  add_inputs(command, request);
  add_value(command, "--seconds", "S", request.tuning_seconds, "The time budget (default: 60)")
      ->check(CLI::Range(0.0, 1e6));
  command.callback([&] { tune(request); });
}

void define_show(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "show", "Print a model's summary, or a stage of its compilation");
  const auto take_stage = [&](const std::string& name) { request.stage = stages.at(name); };
  command
      .add_option_function<std::string>("--stage", take_stage,
                                        "graph, optimized, fused, instr, kernel, source, llvm or asm")
      ->check(CLI::IsMember(stages))
      ->excludes("--json")
      ->option_text("STAGE");
  add_value(command, "--pass", "PASS", request.passes,
            "Print the graph after this pass alone; may be repeated")
      ->excludes("--json", "--stage");
  command.add_flag("--dot", request.dot, "Draw the graph, or its partition over devices, for Graphviz")
      ->excludes("--json")
      ->option_text(" ");
  command.callback([&] {
    if (request.dot && request.stage > Stage::fused) {
      throw CLI::ValidationError("--dot", "only the stages graph, optimized and fused can be drawn");
    }
    show(request);
  });
}

void define_check(CLI::App& app, Request& request) {
  CLI::App& command = add_command(app, request, "check",
                                  "Compare compiled code with the interpreter, and find where they differ");
  add_inputs(command, request);
  add_value(command, "--tolerance", "T", request.tolerance,
            "The largest difference, as a fraction of an output's largest magnitude")
      ->check(CLI::NonNegativeNumber);
  command.callback([&] {
    if (!check(request)) throw CLI::RuntimeError(failure);
  });
}

void define_devices(CLI::App& app, Request& request) {
  CLI::App& command = *app.add_subcommand("devices", "List what this machine can run models on");
  command.add_flag("--json", request.json, "Report in JSON")->option_text(" ");
  command.callback([&] { devices(request); });
}

Status report(Status status, std::string_view message) {
  std::fputs(fmt::format("error: {}\n", printable(message, "\n")).c_str(), stderr);
  return status;
}

Status execute(int argument_count, const char* const* arguments, const Readers& readers,
               const LanguageCommands& language) {
  Request request{.readers = readers};
  Keywords keywords;
  CLI::App app("Compiles a trained neural network into native code.", "ingot");
  app.set_version_flag("--version", fmt::format("ingot {}", version()), "Print the version and exit");
  app.require_subcommand(0, 1);
  for (const auto define : {define_compile, define_quantize, define_calibrate, define_run, define_bench,
                            define_profile, define_tune, define_show, define_check, define_devices})
    define(app, request);
  define_language_commands(app, keywords, language);
  try {
    app.parse(argument_count, arguments);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError(
          "a command (compile, quantize, calibrate, run, bench, profile, tune, show, check, devices, chat or "
          "generate)");
  } catch (const CLI::Success& help) {
    app.exit(help);
  } catch (const CLI::RuntimeError&) {
    return failure;  // The subcommand has printed the reason.
  } catch (const CLI::ParseError& error) {
    return report(wrong_usage, fmt::format("{}\nRun with --help for the usage.", error.what()));
  } catch (const std::bad_alloc&) {
    return report(failure, "out of memory");
  } catch (const std::exception& error) {
    return report(failure, error.what());
  }
  return success;
}

}  // namespace
}  // namespace ingot::cli

int ingot::v1::run_command(int argument_count, const char* const* arguments, const Readers& readers,
                           const LanguageCommands& language) {
  return cli::execute(argument_count, arguments, readers, language);
}
