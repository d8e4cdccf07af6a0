#include "driver/routines.hpp"

#include "backend/cpu/host/host.hpp"
#include "driver/index_checks.hpp"
#include "ir/ops/control.hpp"
#include "support/stopping.hpp"

namespace ingot::driver {

std::size_t RoutineBuilder::intern(const kernel::Function& kernel) {
  const auto [entry, is_new] = kernels_by_text_.try_emplace(to_string(kernel), routines_.kernels.size());
  if (is_new) {
    if (verifies_) verify(kernel);
    routines_.kernels.push_back({cpu::kernel_name(entry->second), cpu::Routine::Role::kernel, kernel});
  }
  return entry->second;
}

instr::Launch RoutineBuilder::add_kernel(const graph::Function& function, const graph::Node& fused,
                                         std::vector<ops::StridedView> layouts) {
  check_stop();
  const loops::Group group(*fused.regions().front(), std::move(layouts), pipeline_.target->processor());
  const loops::Kernel kernel = pipeline_.schedule(group);
  const std::string description = join(ops::operators_in(fused), " + ") + graph::describe(fused.origins);
  instr::Launch launch{.fused = &fused,
                       .kernel = kernels_by_node_[&fused] = intern(kernel.function),
                       .symbols = kernel.symbols,
                       .tasks = kernel.tasks,
                       .threads_per_task = kernel.function.threads,
                       .work = kernel.work,
                       .scratch_bytes = kernel.scratch_bytes,
                       .arguments = fused.operands().size(),
                       .overwritable = kernel.overwritable,
                       .description = description,
                       .failures = mapped(kernel.function.failures, [&](const std::string& failure) {
                         return instr::Failure{description + ": " + failure};
                       })};
  for (const auto& [status, use] : kernel.index_checks) {
    launch.failures[status - 1] = {
        .message = describe_check(use, function, &fused).encode(function.input_names), .is_bad_index = true};
  }
  pipeline_.target->configure(launch, group, kernel,
                              [&](const kernel::Function& helper) { return intern(helper); });
  return launch;
}

void RoutineBuilder::add_entry(const instr::Program& program) {
  routines_.entry = cpu::lower_to_host_code(program);
  if (!verifies_) return;
  for (const cpu::Routine& routine : routines_.entry) verify(routine.function);
}

}  // namespace ingot::driver
