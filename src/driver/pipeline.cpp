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
  Lowered(graph::Function source, const Options& options, const Pipeline& pipeline)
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
  for (const std::string& name : options.disabled) {
    if (!contains(optional, name))
      fail("no pass {} can be disabled; these can: {}", quote(name), join(optional));
  }
}

graph::Function prepare_for_interpreter(const graph::Program& program, Options options) {
  if (options.precision != Precision::f32)
    fail("the interpreter has no precision {}; choose a CPU or a GPU", to_string(options.precision));
  // It runs no passes, but accepts the same names as a CPU, so that switching to it is a change of one
  // option.
  options.target = "cpu";
  return graph_at(Stage::graph, program, options);
}

runtime::Image compile(graph::Function function, const Options& options, const Pipeline& pipeline) {
  const Lowered lowered(std::move(function), options, pipeline);
  const ModuleCode code = pipeline.target->generate(lowered.builder.routines(), options);
  options.report("packing weights");
  const std::string summary = lowered.summary(*pipeline.target, options);
  runtime::ImageWriter writer({lowered.signature,
                               code.requirements,
                               std::as_bytes(std::span(code.shared_object)),
                               summary,
                               {code.device, code.device_code}},
                              lowered.program.weight_bytes.value());
  instr::copy_weights(lowered.program, writer.weights().data());
  return std::move(writer).finish();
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
  const Lowered lowered(specialize(program, options), options, pipeline);
  const Routines& routines = lowered.builder.routines();
  return standalone::make_library({settings, lowered.signature, lowered.program, processor}, lowered.program,
                                  joined(routines.kernels, routines.entry), processor,
                                  [&](std::span<const cpu::Routine> all) {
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
