#include "driver/pass_manager.hpp"

#include "ir/graph/verifier.hpp"
#include "support/stopping.hpp"
#include "transform/fuse/outlining.hpp"

namespace ingot::driver {
namespace {

void check_postcondition(const Phase& phase, graph::Function& function) {
  passes::for_each_unfused_block(*function.body, [&](graph::Block& block) {
    for (const graph::Node& node : block.nodes()) {
      if (phase.postcondition->holds_for(node)) continue;
      throw InternalError(fmt::format(
          "the phase that ends with the pass {} promises that {}, but it left {}{}", phase.passes.back().name,
          phase.postcondition->description, node.op()->name(), graph::describe(node.origins)));
    }
  });
}

}  // namespace

template <class Ir>
void run_passes(std::type_identity_t<std::span<const Pass<Ir>>> passes, Ir& ir, const Options& options) {
  for (const Pass<Ir>& pass : passes) {
    if (options.disable.contains(pass.base_name())) continue;
    check_stop();
    try {
      pass.run(ir);
      if (options.verify) verify(ir);
    } catch (const InternalError& error) {
      throw InternalError(fmt::format("in the pass {}: {}", pass.name, error.what()));
    }
  }
}

template void run_passes<graph::Function>(std::span<const GraphPass>, graph::Function&, const Options&);
template void run_passes<instr::Program>(std::span<const InstrPass>, instr::Program&, const Options&);

void run_phases(std::span<const Phase> phases, graph::Function& function, const Options& options) {
  const auto is_disabled = [&](const GraphPass& pass) { return options.disable.contains(pass.base_name()); };
  for (const Phase& phase : phases) {
    run_passes(phase.passes, function, options);
    if (options.verify && phase.postcondition && std::ranges::none_of(phase.passes, is_disabled))
      check_postcondition(phase, function);
  }
}

std::vector<GraphPass> passes_of(std::span<const Phase> phases) {
  std::vector<GraphPass> passes;
  for (const Phase& phase : phases) passes = joined(std::move(passes), phase.passes);
  return passes;
}

}  // namespace ingot::driver
