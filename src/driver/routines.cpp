#include "driver/routines.hpp"

#include "backend/cpu/host/host.hpp"
#include "backend/loops/variants.hpp"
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
  instr::Launch launch{.fused = &fused,
                       .arguments = fused.operands().size(),
                       .description = join(ops::operators_in(fused), " + ") + graph::describe(fused.origins)};
  loops::for_each_variant(group, [&](const loops::Group& variant, const Dim& condition) {
    add_variant(launch, function, variant, condition);
  });
  kernels_by_node_[&fused] = launch.typical_kernel();
  return launch;
}

void RoutineBuilder::add_variant(instr::Launch& launch, const graph::Function& function,
                                 const loops::Group& group, const Dim& condition) {
  const loops::Kernel kernel = pipeline_.schedule(group);
  instr::KernelVariant variant{.condition = condition,
                               .kernel = intern(kernel.function),
                               .tasks = kernel.tasks,
                               .threads_per_task = kernel.function.threads};
  for (const std::string& failure : kernel.function.failures)
    variant.failures.push_back({launch.description + ": " + failure});
  for (const auto& [status, use] : kernel.index_checks) {
    variant.failures[status - 1] = {
        .message = describe_check(use, function, launch.fused).encode(function.input_names),
        .is_bad_index = true};
  }
  pipeline_.target->configure(variant, group, kernel,
                              [&](const kernel::Function& helper) { return intern(helper); });

  // The variants share their operands, so memory is planned for the most demanding.
  if (launch.variants.empty()) {
    launch.symbols = kernel.symbols;
    launch.work = kernel.work;
    launch.scratch_bytes = kernel.scratch_bytes;
    launch.overwritable = kernel.overwritable;
  } else {
    invariant(kernel.symbols == launch.symbols, "the variants of a kernel take different symbols");
    launch.scratch_bytes = max(launch.scratch_bytes, kernel.scratch_bytes);
    std::erase_if(launch.overwritable,
                  [&](std::size_t argument) { return !contains(kernel.overwritable, argument); });
  }
  launch.variants.push_back(std::move(variant));
}

void RoutineBuilder::add_entry(const instr::Program& program) {
  routines_.entry = cpu::lower_to_host_code(program);
  if (!verifies_) return;
  for (const cpu::Routine& routine : routines_.entry) verify(routine.function);
}

}  // namespace ingot::driver
