// The public entry points of the checker (driver/check), and of the profiler and the tuner (driver/measure).
#include "api/internals.hpp"
#include "driver/call_signature.hpp"
#include "driver/check.hpp"
#include "driver/measure/timed_model.hpp"
#include "driver/measure/tuner.hpp"
#include "ir/ops/quantization.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::inline v1 {
namespace {

/// Inputs that have been checked against a program, and the version of that program which a compiled model
/// would run on them, ready to compile for one target.
struct Workload {
  Workload(const std::pair<Program, Options>& quantized, const NamedArrays& inputs)
      : source(quantized.first),
        options(api::resolve(quantized.second)),
        pipeline(options),
        threads(runtime::choose_thread_count(options.threads)) {
    entry = function();
    runtime::Signature signature = driver::signature_of(entry);
    signature.has_general_version = specialize_general(program(), entry, options).has_value();
    runtime::expect_tensors(signature);
    const std::vector<Port> ports = api::publish(signature, signature.inputs);
    arrays = api::converted(ports, api::in_order(ports, inputs));
    is_general = !dims_agree(signature, api::as_inputs(arrays));
    if (!is_general) return;
    // This throws if the general version refuses them too.
    dims_agree(driver::signature_of(function()), api::as_inputs(arrays));
    pipeline.transform(entry, Stage::optimized, options);
    options = for_general_version(options, entry);
    pipeline = driver::Pipeline(options);
  }
  // `options` may point to `entry`, so a workload can be neither copied nor moved.
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  const graph::Program& program() const { return Internals::unwrap(source); }

  /// Returns a fresh copy of the version.
  graph::Function function() const {
    graph::Function first = specialize(program(), options);
    return is_general ? specialize_general(program(), first, options).value() : std::move(first);
  }

  Program source;
  /// The entry point, to which the options of a general version refer.
  graph::Function entry;
  driver::Options options;
  driver::Pipeline pipeline;
  std::int64_t threads;
  std::vector<Array> arrays;
  bool is_general = false;
};

bool quantizes_activations(const graph::Function& function) {
  return std::ranges::any_of(all_nodes(*function.body), &graph::Node::as<ops::Quantize>);
}

}  // namespace

std::optional<Difference> check(const Program& program, const NamedArrays& inputs, const Options& options,
                                std::optional<double> tolerance) {
  const Workload workload(api::apply_quantization(program, options), inputs);
  const bool rounds = workload.options.float_precision() != Precision::f32 ||
                      quantizes_activations(workload.program().main());
  return driver::check([&] { return workload.function(); }, workload.options, workload.pipeline,
                       mapped(workload.arrays, [](const Array& input) { return Internals::unwrap(input); }),
                       rounds ? tolerance.value_or(driver::default_tolerance(DType::f16)) : tolerance);
}

ProfileReport profile(const Program& program, const NamedArrays& inputs, const Options& options,
                      const TimingOptions& timing) {
  const Workload workload(api::apply_quantization(program, options), inputs);
  const cpu::Target& processor = workload.pipeline.target->cpu_for("`ingot profile`");
  measure::TimedModel model(workload.function(), workload.options, workload.pipeline, workload.threads);
  const std::vector<runtime::Input> arguments = api::as_inputs(workload.arrays);
  workload.options.report("warming up");
  for (std::int64_t run = 0; run < timing.warmup; ++run) model.run(arguments);

  workload.options.report("timing");
  const auto wants_another = [&](std::int64_t runs, double seconds) {
    return runs < ProfileReport::most_runs && timing.wants_another(runs, seconds);
  };
  return measure::profile(model, arguments, processor, wants_another);
}

TuningReport tune(const Program& program, const NamedArrays& inputs, const Options& options,
                  const TuningOptions& tuning) {
  const auto start = measure::Clock::now();
  const std::optional<std::filesystem::path> file = api::tuning_file(options);
  if (!file) fail("tuning records are turned off or have no place; name a file with --tuning");
  const driver::TuningRecords records = driver::TuningRecords::read(*file);
  Options untuned = options;
  untuned.tuning = false;  // Resolving the options would refuse a file that does not exist yet.
  const Workload workload(api::apply_quantization(program, untuned), inputs);
  workload.pipeline.target->cpu_for("`ingot tune`");
  const std::string processor = workload.pipeline.target->tuning_name();
  const std::vector<runtime::Input> arguments = api::as_inputs(workload.arrays);
  driver::TuningRecords::check_writable(*file);

  const measure::TuningEnvironment environment{
      .compile =
          [&](const driver::Decisions& decisions) {
            measure::Trial trial = measure::compile_trial(workload.function(), workload.options, decisions,
                                                          arguments, workload.threads);
            workload.options.report("timing");
            return trial;
          },
      .seconds_left =
          [&] {
            const bool finishes = tuning.should_finish && tuning.should_finish();
            return finishes ? 0 : tuning.seconds - measure::seconds_since(start);
          },
      .report = tuning.log ? tuning.log : [](const std::string& /*line*/) {}};
  TuningReport report = measure::tune(environment, records.decisions_for(processor));
  if (!report.stored.empty()) driver::TuningRecords::store(*file, processor, report.stored);
  report.threads = workload.threads;
  report.file = *file;
  return report;
}

}  // namespace ingot::inline v1
