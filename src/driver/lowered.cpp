#include "driver/lowered.hpp"

#include "backend/cpu/host/host.hpp"
#include "driver/call_signature.hpp"
#include "driver/kernel_scheduler.hpp"
#include "driver/pass_manager.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::driver {

Lowered::Lowered(graph::Function source, const Options& options, const Pipeline& pipeline,
                 const Lowered* first)
    : function(std::move(source)) {
  const CallSignature call(function);
  pipeline.transform(function, Stage::fused, options);
  pipeline.target->check_supported(function);
  signature = call.signature(function);

  options.report("scheduling");
  KernelScheduler scheduler(function, pipeline, options, routines.kernels);
  program = instr::lower(function, [&](const graph::Node& fused, std::vector<ops::StridedView> layouts) {
    instr::Launch launch = scheduler.schedule(fused, std::move(layouts));
    typical_kernels[&fused] = launch.typical_variant().kernel;
    return launch;
  });
  program.is_on_device = pipeline.target->has_own_memory();
  program.symbols = call.dims(function);

  options.report("planning memory");
  run_passes(pipeline.memory, program, options);
  if (first != nullptr) instr::share_weights(program, first->program);
  routines.entry = cpu::lower_to_host_code(program);
  if (!options.verify) return;
  for (const cpu::Routine& routine : routines.entry) verify(routine.function);
}

}  // namespace ingot::driver
