// Stops a compile early, and returns the intermediate representation that it has reached.
#include "driver/lowered.hpp"
#include "driver/pass_manager.hpp"

namespace ingot::driver {

graph::Function graph_at(Stage stage, const graph::Program& program, const Options& options) {
  const Pipeline pipeline(options);
  graph::Function function = specialize(program, options);
  if (stage != Stage::graph) pipeline.transform(function, stage, options);
  return function;
}

std::string code_at(Stage stage, const graph::Program& program, const Options& options) {
  const Pipeline pipeline(options);
  const Lowered lowered(specialize(program, options), options, pipeline);
  const auto print = [](const cpu::Routine& routine) { return routine.name + to_string(routine.function); };
  if (stage == Stage::instr) return to_string(lowered.program);
  if (stage == Stage::kernel) return join(mapped(lowered.routines.all(), print), "\n");
  return pipeline.target->list(lowered.routines, stage, options);
}

graph::Function graph_after(std::span<const std::string> pass_names, const graph::Program& program,
                            const Options& options) {
  const std::vector<GraphPass> all = passes_of(Pipeline(options).phases);
  const auto find = [&](const std::string& name) {
    const auto found = std::ranges::find(all, name, &GraphPass::name);
    if (found != all.end()) return *found;
    fail("the target {} has no Graph IR pass {}; it has {}", options.target, quote(name),
         join(names_of(all, std::mem_fn(&GraphPass::name))));
  };
  graph::Function function = specialize(program, options);
  run_passes(mapped(pass_names, find), function, options);
  return function;
}

}  // namespace ingot::driver
