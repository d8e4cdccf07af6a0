#include "driver/pipeline.hpp"

#include "driver/call_signature.hpp"
#include "driver/pass_manager.hpp"
#include "driver/routines.hpp"
#include "driver/summary.hpp"
#include "driver/targets/native_code.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::driver {
namespace {

/// Appends the names of the passes for which `filter` holds, each name once.
template <class Ir>
void collect_names(const std::vector<Pass<Ir>>& passes, std::vector<std::string>& names, auto filter) {
  for (const Pass<Ir>& pass : passes) {
    if (filter(pass) && !contains(names, pass.name)) names.emplace_back(pass.name);
  }
}

/// Runs the phases that come before fusion, and then the others if the stage is not `optimized`.
void transform(graph::Function& function, Stage stage, const Options& options, const Pipeline& pipeline) {
  const auto fusion = std::ranges::lower_bound(pipeline.phases, PhaseName::fuse, {}, &Phase::name);
  options.report("optimizing");
  run_phases({pipeline.phases.begin(), fusion}, function, options);
  if (stage == Stage::optimized) return;
  options.report("fusing");
  run_phases({fusion, pipeline.phases.end()}, function, options);
}

/// A function that has been through the whole pipeline, and is ready for code generation.
struct Lowered {
  /// If `first` is given, the two functions will use one block of weights.
  Lowered(graph::Function source, const Options& options, const Pipeline& pipeline,
          const Lowered* first = nullptr)
      : function(std::move(source)), builder(pipeline, options.verify) {
    const CallSignature call(function);
    transform(function, Stage::fused, options, pipeline);
    pipeline.target->check_supported(function);
    signature = call.signature(function);

    options.report("scheduling");
    program = instr::lower(function, [&](const graph::Node& fused, std::vector<ops::StridedView> layouts) {
      return builder.add_kernel(function, fused, std::move(layouts));
    });
    program.is_on_device = pipeline.target->processor() != kernel::Processor::cpu;
    program.symbols = call.dims(function);

    options.report("planning memory");
    run_passes(pipeline.memory, program, options);
    if (first != nullptr) instr::share_weights(program, first->program);
    builder.add_entry(program);
  }

  std::string summary(const Target& target, const Options& options) const {
    return write_summary(target.name(), signature, function, program, builder, options);
  }

  graph::Function function;
  RoutineBuilder builder;
  runtime::Signature signature;
  instr::Program program;
};

/// A program's entry point and its general version, both lowered.
struct LoweredVersions {
  LoweredVersions(graph::Function entry_point, const graph::Program* program, const Options& options,
                  const Pipeline& pipeline)
      : general_source(program != nullptr ? specialize_general(*program, entry_point, options)
                                          : std::nullopt),
        general_pipeline(pipeline.target, {.appends = false}),
        entry(std::move(entry_point), options, pipeline) {
    if (general_source) general.emplace(std::move(*general_source), options, general_pipeline, &entry);
  }

  std::optional<graph::Function> general_source;
  /// The general version never appends in place, since callers know only the entry point's growths.
  Pipeline general_pipeline;
  Lowered entry;
  std::optional<Lowered> general;
};

/// Generates a function's code, and returns an image that lacks only its weights.
runtime::ImageWriter start_image(const Lowered& lowered, const Target& target, const Options& options,
                                 std::size_t weight_bytes, std::span<const std::byte> general = {}) {
  const ModuleCode code = target.generate(lowered.builder.routines(), options);
  const std::string summary = lowered.summary(target, options);
  return {{lowered.signature,
           code.requirements,
           std::as_bytes(std::span(code.shared_object)),
           summary,
           {code.device, code.device_code},
           general},
          weight_bytes};
}

runtime::Image image_of(const LoweredVersions& versions, const Target& target, const Options& options) {
  const std::optional<Lowered>& general = versions.general;
  std::optional<runtime::Image> nested;
  if (general) nested = start_image(*general, target, options, 0).finish();
  const Dim& weight_bytes = (general ? *general : versions.entry).program.weight_bytes;
  runtime::ImageWriter writer = start_image(versions.entry, target, options, weight_bytes.value(),
                                            nested ? nested->bytes() : std::span<const std::byte>());
  options.report("packing weights");
  instr::copy_weights(versions.entry.program, writer.weights().data());
  if (general) instr::copy_weights(general->program, writer.weights().data());
  return std::move(writer).finish();
}

}  // namespace

Pipeline::Pipeline(std::shared_ptr<const Target> target, Aliasing aliasing)
    : target(std::move(target)),
      phases(graph_phases(this->target->phase_settings(), aliasing)),
      schedule(std::bind_front(&Target::schedule, this->target)),
      memory(memory_passes(aliasing)) {}

Pipeline::Pipeline(const Options& options) : Pipeline(resolve_target(options), options.aliasing) {
  const auto is_optional = [](const auto& pass) { return pass.need == decltype(pass.need)::optional; };
  std::vector<std::string> optional;
  collect_names(passes_of(phases), optional, is_optional);
  collect_names(memory, optional, is_optional);
  optional.insert(optional.end(), {share_dims_step, general_version_step});
  for (const std::string& name : options.disable) {
    if (!contains(optional, name))
      fail("no pass {} can be disabled; these can: {}", quote(name), join(optional));
  }
}

runtime::Image compile(graph::Function function, const Options& options, const Pipeline& pipeline) {
  return image_of({std::move(function), nullptr, options, pipeline}, *pipeline.target, options);
}

runtime::Image compile(const graph::Program& program, const Options& options, const Pipeline& pipeline) {
  return image_of({specialize(program, options), &program, options, pipeline}, *pipeline.target, options);
}

std::string summarize(graph::Function function, const Options& options, const Pipeline& pipeline) {
  return Lowered(std::move(function), options, pipeline).summary(*pipeline.target, options);
}

std::vector<standalone::File> compile_library(const graph::Program& program, Options options,
                                              const standalone::Settings& settings) {
  options.aliasing = {.appends = false};  // A library's outputs never share the memory of its inputs.
  const Pipeline pipeline(options);
  const cpu::Target& processor = pipeline.target->cpu_for("a stand-alone library");
  check(settings, processor);
  const LoweredVersions lowered(specialize(program, options), &program, options, pipeline);
  std::vector<standalone::Version> versions;
  const auto add = [&](const Lowered& version, const std::string& suffix) {
    standalone::Settings own = settings;
    own.name += suffix;
    const Routines& routines = version.builder.routines();
    versions.push_back({{own, version.signature, version.program, processor},
                        version.program,
                        joined(routines.kernels, routines.entry)});
  };
  add(lowered.entry, "");
  if (lowered.general) add(*lowered.general, "_general");
  return standalone::make_library(versions, processor, [&](std::span<const cpu::Routine> all) {
    return emit_in_parallel(all, processor, cpu::Format::object, options);
  });
}

graph::Function graph_at(Stage stage, const graph::Program& program, const Options& options) {
  const Pipeline pipeline(options);
  graph::Function function = specialize(program, options);
  if (stage != Stage::graph) transform(function, stage, options, pipeline);
  return function;
}

std::string code_at(Stage stage, const graph::Program& program, const Options& options) {
  const Pipeline pipeline(options);
  const Lowered lowered(specialize(program, options), options, pipeline);
  const Routines& routines = lowered.builder.routines();
  const auto print = [](const cpu::Routine& routine) { return routine.name + to_string(routine.function); };
  switch (stage) {
    case Stage::instr: return to_string(lowered.program);
    case Stage::kernel: return join(mapped(joined(routines.kernels, routines.entry), print), "\n");
    case Stage::source: return pipeline.target->list(routines, Listing::device_source, options);
    case Stage::llvm: return pipeline.target->list(routines, Listing::llvm, options);
    default: return pipeline.target->list(routines, Listing::assembly, options);
  }
}

graph::Function graph_after(std::span<const std::string> pass_names, const graph::Program& program,
                            const Options& options) {
  const std::vector<GraphPass> all = passes_of(Pipeline(options).phases);
  // Where a name occurs twice, its last occurrence is the complete pass.
  const auto find = [&](const std::string& name) {
    const auto found = std::ranges::find(all.rbegin(), all.rend(), name, &GraphPass::name);
    if (found != all.rend()) return *found;
    std::vector<std::string> names;
    collect_names(all, names, [](const GraphPass& /*pass*/) { return true; });
    fail("the target {} has no Graph IR pass {}; it has {}", options.target, quote(name), join(names));
  };
  graph::Function function = specialize(program, options);
  run_passes(mapped(pass_names, find), function, options);
  return function;
}

}  // namespace ingot::driver
