// The grammar of the command line, and its exit status.
#include "ingot/command.hpp"

#include <CLI/CLI.hpp>
#include <charconv>

#include "cli/commands.hpp"
#include "cli/profile_views.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::cli {
namespace {

enum Status : std::uint8_t { success = 0, failure = 1, wrong_usage = 2 };

using driver::Stage;

const std::map<std::string, Stage> stages{{"graph", Stage::graph},   {"optimized", Stage::optimized},
                                          {"fused", Stage::fused},   {"instr", Stage::instr},
                                          {"kernel", Stage::kernel}, {"source", Stage::source},
                                          {"llvm", Stage::llvm},     {"asm", Stage::assembly}};

/// Splits NAME=1x3x224. Nothing if it is anything else.
std::optional<std::pair<std::string, Integers>> parse_sizes(std::string_view text) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) return std::nullopt;
  Integers sizes;
  const char* const last = text.data() + text.size();
  for (const char* separator = &text[equals]; separator != last;) {
    const auto [end, fault] = std::from_chars(separator + 1, last, sizes.emplace_back());
    if (fault != std::errc() || (end != last && *end != 'x') || sizes.back() < 0) return std::nullopt;
    separator = end;
  }
  return std::pair(std::string(text.substr(0, equals)), sizes);
}

/// An option that may be repeated, with one value each time.
CLI::Option* add_repeated(CLI::App& command, const std::string& flag, const std::string& value_name,
                          const std::string& help, const std::function<void(const std::string&)>& take) {
  const auto take_all = [take](const std::vector<std::string>& values) {
    std::ranges::for_each(values, take);
  };
  return command.add_option_function<std::vector<std::string>>(flag, take_all, help)
      ->allow_extra_args(false)
      ->option_text(value_name);
}

void add_calibration(CLI::App& command, Request& request) {
  command
      .add_option_function<std::string>(
          "--calibration",
          [&](const std::string& path) { request.options.calibration = CalibrationFiles{path}; },
          "An .npz file, a folder of arrays or images, or a .json profile")
      ->option_text("DATA");
  const auto add_list = [&](const std::string& flag, std::vector<double>& list, const std::string& help) {
    return command.add_option(flag, list, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("R,G,B");
  };
  add_list("--mean", request.images.mean, "Subtract from an image's pixels, which go from 0 to 1");
  add_list("--std", request.images.deviation, "Then divide them by this")->check(CLI::PositiveNumber);
  command
      .add_option("--fit", request.images.fit,
                  "How an image is resized: stretch (the default), letterbox or crop")
      ->check(CLI::IsMember({"stretch", "letterbox", "crop"}))
      ->option_text("HOW");
  command
      .add_option("--fill", request.images.fill, "The grey of a letterbox's bars, from 0 (the default) to 1")
      ->check(CLI::Range(0.0, 1.0))
      ->needs("--fit")
      ->option_text("V");
}

void add_quantization(CLI::App& command, Request& request) {
  Options& options = request.options;
  add_calibration(command, request);
  command
      .add_option("--method", request.method,
                  "How data gives a range: mse (the default), minmax, percentile or kl")
      ->needs("--calibration")
      ->option_text("M");
  add_repeated(command, "--rule", "NAME=P", "Another precision for a node, or for an operator",
               [&](const std::string& text) {
                 const std::size_t equals = text.rfind('=');
                 if (equals == std::string::npos)
                   throw CLI::ValidationError("--rule", quote(text) + " is not like conv=f32");
                 options.rules[text.substr(0, equals)] = text.substr(equals + 1);
               });
  command
      .add_option("--budget", options.budget,
                  "The most error in any output, such as 0.01; layers stay float to meet it")
      ->needs("--calibration")
      ->check(CLI::NonNegativeNumber)
      ->option_text("E");
}

/// Reads `opencl,memory=16M,number=1`.
Device parse_device(const std::string& text) {
  const std::vector<std::string> fields = CLI::detail::split(text, ',');
  Device device{fields.front()};
  const std::map<std::string, std::optional<std::int64_t>*> settings{
      {"memory", &device.memory}, {"threads", &device.threads}, {"number", &device.number}};
  for (const std::string& field : std::span(fields).subspan(1)) {
    const std::size_t equals = field.find('=');
    const auto setting = settings.find(CLI::detail::trim_copy(field.substr(0, equals)));
    std::string value = equals != std::string::npos ? field.substr(equals + 1) : "";
    if (setting == settings.end() || (setting->first == "memory" && !CLI::AsSizeValue(true)(value).empty()) ||
        !CLI::detail::lexical_cast(value, setting->second->emplace()))
      throw CLI::ValidationError("--device",
                                 quote(text) + " is not like opencl,memory=16M,number=1 or cpu,threads=2");
  }
  return device;
}

/// An option that may be repeated, with NAME=N each time.
CLI::Option* add_numbers(CLI::App& command, const std::string& flag, std::string_view example,
                         const std::string& help, std::map<std::string, std::int64_t>& numbers) {
  return add_repeated(command, flag, "NAME=N", help, [=, &numbers](const std::string& text) {
    const auto named = parse_sizes(text);
    if (!named || named->second.size() != 1)
      throw CLI::ValidationError(flag, fmt::format("{} is not like {}", quote(text), example));
    numbers[named->first] = named->second[0];
  });
}

void add_devices(CLI::App& command, Options& options) {
  add_repeated(command, "--device", "TARGET[,...]",
               "Spread the model over this too: opencl,memory=16M,number=1",
               [&](const std::string& text) { options.devices.push_back(parse_device(text)); })
      ->excludes("--target");
  add_numbers(command, "--pin", "conv=0", "Keep a node or an operator on the Nth device, from 0",
              options.pins)
      ->needs("--device");
  add_numbers(command, "--typical", "sequence=128", "Choose the cut for this value of a symbolic dim",
              options.typical_dims)
      ->needs("--device");
}

/// Hands on what some flags say about others.
void settle(Request& request) {
  Options& options = request.options;
  if (auto* files = std::get_if<CalibrationFiles>(&options.calibration)) {
    files->mean = request.images.mean;
    files->deviation = request.images.deviation;
    files->fit = request.images.fit;
    files->fill = request.images.fill;
  }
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

CLI::App& add_command(CLI::App& app, Request& request, const std::string& name, const std::string& help) {
  CLI::App& command = *app.add_subcommand(name, help);
  Options& options = request.options;
  command
      .add_option("MODEL", request.model, "An .onnx, .tflite, .pt2, .mlir, .mlirbc, .graph or .ingot file")
      ->required()
      ->option_text(" ");
  command
      .add_option("--target", options.target,
                  "cpu (the default), cuda, opencl, interpreter, x86-64-v2, -v3 or -v4, aarch64, riscv64, "
                  "wasm32 or cortex-m4")
      ->option_text("TARGET");
  command
      .add_option("--precision", options.precision,
                  "f32 (the default) or bf16; on a CPU int8, w8 or w4; on a GPU tf32 or f16")
      ->option_text("P");
  add_quantization(command, request);
  command.parse_complete_callback([&] { settle(request); });
  command
      .add_option("--entry", request.entry, "The signature of a TFLite file, or the function of a TOSA file")
      ->option_text("NAME");
  add_repeated(command, "--shape", "NAME=1x3x224x224", "Fix the shape of an input",
               [&](const std::string& text) {
                 const auto shape = parse_sizes(text);
                 if (!shape)
                   throw CLI::ValidationError("--shape", quote(text) + " is not like NAME=1x3x224x224");
                 options.shapes[shape->first] = shape->second;
               });
  add_numbers(command, "--dim", "batch=1", "Fix a symbolic dim", options.dims);
  add_devices(command, options);
  add_repeated(command, "--disable", "PASS", "Leave out a pass", [&](const std::string& pass) {
    options.disable.insert(pass);
  })->delimiter(',');
  command.add_option("--threads", options.threads, "Threads for a run (default: all that may be used)")
      ->check(CLI::Range(std::int64_t{1}, runtime::most_threads))
      ->option_text("N");
  command.add_flag("!--no-cache", options.cache, "Leave the compile cache alone")->option_text(" ");
  command
      .add_option_function<std::string>(
          "--tuning", [&](const std::string& file) { options.tuning = std::filesystem::path(file); },
          "The file of tuning records, in place of the default")
      ->option_text("FILE");
  command.add_flag_callback(
             "--no-tuning", [&] { options.tuning = false; }, "Use no tuning records")
      ->excludes("--tuning")
      ->option_text(" ");
  command.add_flag("--json", request.json, "Report in JSON")->option_text(" ");
  return command;
}

void add_inputs(CLI::App& command, Request& request) {
  add_repeated(command, "-i,--input", "[NAME=]FILE", "A .npy, .npz or ONNX .pb file, or an image",
               [&](const std::string& input) { request.inputs.push_back(input); });
}

void add_seed(CLI::App& command, Request& request) {
  command.add_option("--seed", request.options.seed, "Make random operators repeatable")
      ->check(CLI::NonNegativeNumber)
      ->option_text("S");
}

void define_compile(CLI::App& app, Request& request) {
  CLI::App& command = add_command(app, request, "compile", "Compile a model to a .ingot file or a C library");
  command.add_option("-o,--output", request.output, "The file to write, or a library's folder")
      ->required()
      ->option_text("OUT");
  command.add_option("--emit", request.emit, "module (the default), or a static or shared library")
      ->check(CLI::IsMember({"module", "static", "shared"}))
      ->option_text("KIND");
  command.add_option("--name", request.library_name, "Of a library and its functions (default: the model's)")
      ->option_text("NAME");
  command.add_option("--weights", request.weights, "Of a library: embedded (the default), or in a file")
      ->check(CLI::IsMember({"embedded", "file"}))
      ->option_text("WHERE");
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
  command.get_option("--precision")->description("int8 (the default), w8 or w4");
  command.preparse_callback([&](std::size_t /*arguments*/) { request.options.precision = "int8"; });
  command.add_option("-o,--output", request.output, "Write the quantized program")->option_text("OUT.graph");
  command.callback([&] { quantize(request); });
}

void define_calibrate(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "calibrate", "Save a profile of a model's activations, for --calibration");
  command.get_option("--calibration")->required();
  command.add_option("-o,--output", request.output, "The file to write")
      ->required()
      ->option_text("PROFILE.json");
  command.callback([&] { calibrate(request); });
}

void define_run(CLI::App& app, Request& request) {
  CLI::App& command = add_command(app, request, "run", "Run a model once, and summarize its outputs");
  add_inputs(command, request);
  add_seed(command, request);
  command.add_option("-o,--output", request.output, "Write the outputs")->option_text("OUT.npz|OUT.npy");
  command.callback([&] { run(request); });
}

void add_timing(CLI::App& command, Request& request, std::int64_t most_runs) {
  const auto runs_from = [=](std::int64_t least) { return CLI::Range(least, most_runs); };
  command.add_option("--warmup", request.warmup, "Untimed runs (default: 3)")
      ->check(runs_from(0))
      ->option_text("N");
  command.add_option("--runs", request.runs, "Time exactly this many runs")
      ->check(runs_from(1))
      ->option_text("N");
  command.add_option("--seconds", request.seconds, "Time runs for this long (default: 2)")
      ->check(CLI::Range(0.0, 3600.0))
      ->excludes("--runs")
      ->option_text("S");
}

void define_bench(CLI::App& app, Request& request) {
  CLI::App& command = add_command(app, request, "bench", "Measure a model's latency and throughput");
  add_inputs(command, request);
  add_seed(command, request);
  add_timing(command, request, 100'000'000);
  command.add_flag("--on-device", request.on_device, "Keep the inputs and outputs in a GPU's memory")
      ->option_text(" ");
  command.callback([&] { bench(request); });
}

void define_profile(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "profile", "Measure each kernel against this machine's roofline");
  add_inputs(command, request);
  add_timing(command, request, most_profiled_runs);
  const auto has_view = [](const std::string& file) {
    return view_for(file) != nullptr ? "" : quote(file) + " ends in neither .html nor .json";
  };
  command.add_option("-o,--output", request.output, "Also write a page, or a Chrome trace")
      ->check(has_view)
      ->option_text("REPORT.html|TRACE.json");
  command.callback([&] { profile(request); });
}

void define_tune(CLI::App& app, Request& request) {
  CLI::App& command =
      add_command(app, request, "tune", "Find faster kernels by measuring, for later compiles to use");
  add_inputs(command, request);
  command.add_option("--seconds", request.budget, "The time that it may take (default: 60)")
      ->check(CLI::Range(0.0, 1e6))
      ->option_text("S");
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
  command.add_option("--pass", request.passes, "Print the graph after this pass alone; may be repeated")
      ->allow_extra_args(false)
      ->excludes("--json", "--stage")
      ->option_text("PASS");
  command.add_flag("--dot", request.dot, "Draw the graph, or the cut for devices, for Graphviz")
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
                                  "Hold compiled code against the interpreter, and find where they differ");
  add_inputs(command, request);
  command.add_option("--tolerance", request.tolerance, "As a fraction of an output's greatest magnitude")
      ->check(CLI::NonNegativeNumber)
      ->option_text("T");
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

Status execute(int argument_count, const char* const* arguments, const Readers& readers) {
  Request request{.readers = readers};
  CLI::App app("Compiles a trained neural network into native code.", "ingot");
  app.set_version_flag("--version", fmt::format("ingot {}", version()), "Print the version and exit");
  app.require_subcommand(0, 1);
  for (const auto define : {define_compile, define_quantize, define_calibrate, define_run, define_bench,
                            define_profile, define_tune, define_show, define_check, define_devices})
    define(app, request);
  try {
    app.parse(argument_count, arguments);
    if (app.get_subcommands().empty())
      throw CLI::RequiredError(
          "a command (compile, quantize, calibrate, run, bench, profile, tune, show, check or devices)");
  } catch (const CLI::Success& help) {
    app.exit(help);
  } catch (const CLI::RuntimeError&) {
    return failure;  // which the command has reported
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

int ingot::v1::run_command(int argument_count, const char* const* arguments) {
  return cli::execute(argument_count, arguments, {});
}

int ingot::v1::run_command(int argument_count, const char* const* arguments, const Readers& readers) {
  return cli::execute(argument_count, arguments, readers);
}
