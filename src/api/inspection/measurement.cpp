// The public entry points of the checker (driver/check), and of the profiler and the tuner (driver/measure).
#include "api/internals.hpp"
#include "api/quantization.hpp"
#include "driver/check.hpp"
#include "driver/comparison.hpp"
#include "driver/measure/profile.hpp"
#include "driver/measure/trial.hpp"
#include "driver/measure/tuner.hpp"
#include "ir/ops/quantization.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::inline v1 {
namespace {

/// A program that is ready to compile for one target, with inputs that have been checked against it.
struct Workload {
  Workload(const std::pair<Program, Options>& quantized, const NamedArrays& inputs)
      : source(quantized.first),
        options(api::resolve(quantized.second)),
        pipeline(options),
        threads(runtime::choose_thread_count(options.threads)) {
    const runtime::Signature signature = api::signature_of(source, options);
    runtime::expect_tensors(signature);
    const std::vector<Port> ports = api::publish(signature, signature.inputs);
    arrays = api::converted(ports, api::in_order(ports, inputs));
    Integers dims(signature.symbols.size());
    runtime::bind_dims(signature, api::as_inputs(arrays), dims);
  }

  const graph::Program& program() const { return Internals::unwrap(source); }

  Program source;
  driver::Options options;
  driver::Pipeline pipeline;
  std::int64_t threads;
  std::vector<Array> arrays;
};

bool quantizes_activations(const graph::Function& function) {
  bool found = false;
  graph::for_each_block(*function.body, [&](const graph::Block& block) {
    found = found || std::ranges::any_of(block.nodes(), &graph::Node::as<ops::Quantize>);
  });
  return found;
}

double ratio(double numerator, double denominator) { return denominator > 0 ? numerator / denominator : 0; }

ProfileReport::Kernel report_kernel(const measure::CallSite& site, const measure::Profile::KernelTime& row,
                                    double all_kernels_seconds) {
  const auto& [tally, arithmetic_seconds, memory_seconds] = row;
  const double bytes = tally.weight_bytes + tally.activation_bytes;
  return {.name = site.kernel,
          .operators = site.operators,
          .main_operators = site.main_operators,
          .origins = site.origins,
          .operands = site.operand_types,
          .result = site.result_type,
          .producers = site.producers,
          .calls = tally.calls,
          .seconds = tally.seconds,
          .share = ratio(tally.seconds, all_kernels_seconds),
          .flops = tally.operations,
          .flops_per_second = ratio(tally.operations, tally.seconds),
          .bytes = bytes,
          .weight_bytes = tally.weight_bytes,
          .bytes_per_second = ratio(bytes, tally.seconds),
          .bound = arithmetic_seconds > memory_seconds ? "compute" : "memory",
          .roofline_share = ratio(std::max(arithmetic_seconds, memory_seconds), tally.seconds)};
}

ProfileReport report_profile(const measure::TimedModel& model, const measure::Profile& profile) {
  ProfileReport report{.threads = model.module().threads(),
                       .runs = profile.runs,
                       .seconds = profile.seconds,
                       .weight_bytes = model.module().image().weights().size(),
                       .roofline = {profile.roofline.operations_per_second}};
  double kernels_seconds = 0;
  for (const auto& [tally, arithmetic_seconds, memory_seconds] : profile.rows) {
    kernels_seconds += tally.seconds;
    report.flops += tally.operations;
    report.roofline_share += ratio(std::max(arithmetic_seconds, memory_seconds), profile.seconds);
  }
  for (std::size_t i = 0; i < profile.rows.size(); ++i)
    report.kernels.push_back(report_kernel(model.sites()[i], profile.rows[i], kernels_seconds));
  for (const auto& [working_set, bytes_per_second] : profile.roofline.bandwidths)
    report.roofline.bandwidths.push_back({working_set, bytes_per_second});
  for (const auto& [site, start, seconds, figures] : profile.events) {
    report.timeline.push_back({site, start, seconds, figures.operations,
                               figures.weight_bytes + figures.activation_bytes, figures.live_bytes});
  }
  return report;
}

}  // namespace

std::optional<Difference> check(const Program& program, const NamedArrays& inputs, const Options& options,
                                std::optional<double> tolerance) {
  const Workload workload(api::apply_quantization(program, options), inputs);
  const bool rounds = workload.options.float_precision() != Precision::f32 ||
                      quantizes_activations(workload.program().main());
  return driver::check(workload.program(), workload.options, workload.pipeline,
                       mapped(workload.arrays, [](const Array& input) { return Internals::unwrap(input); }),
                       rounds ? tolerance.value_or(driver::default_tolerance(DType::f16)) : tolerance);
}

ProfileReport profile(const Program& program, const NamedArrays& inputs, const Options& options,
                      const TimingOptions& timing) {
  const Workload workload(api::apply_quantization(program, options), inputs);
  const cpu::Target& processor = workload.pipeline.target->cpu_for("`ingot profile`");
  measure::TimedModel model(driver::specialize(workload.program(), workload.options), workload.options,
                            workload.pipeline, workload.threads);
  const std::vector<runtime::Input> arguments = api::as_inputs(workload.arrays);
  workload.options.report("warming up");
  for (std::int64_t run = 0; run < timing.warmup; ++run) model.run(arguments);

  workload.options.report("timing");
  const auto wants_another = [&](std::int64_t runs, double seconds) {
    return runs < ProfileReport::most_runs && timing.wants_another(runs, seconds);
  };
  ProfileReport report = report_profile(model, measure::profile(model, arguments, processor, wants_another));
  report.target = processor.name;
  report.processor = processor.tuning;
  return report;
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
            measure::Trial trial = measure::compile_trial(workload.program(), workload.options, decisions,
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
  const measure::TuningResult result = measure::tune(environment, records.decisions_for(processor));
  if (!result.found.empty()) driver::TuningRecords::store(*file, processor, result.found);
  return {workload.threads,     result.alternatives,
          result.tried,         result.untuned_seconds,
          result.tuned_seconds, *file,
          result.found};
}

}  // namespace ingot::inline v1
