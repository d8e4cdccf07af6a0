#include "driver/lowered.hpp"

#include "backend/cpu/host/host.hpp"
#include "backend/loops/variants.hpp"
#include "driver/call_signature.hpp"
#include "driver/index_checks.hpp"
#include "driver/pass_manager.hpp"
#include "ir/instr/passes.hpp"
#include "ir/ops/control.hpp"
#include "support/stopping.hpp"

namespace ingot::driver {
namespace {

/// Schedules a function's fused groups. Groups whose kernels have the same text, such as the layers of a
/// transformer, share one kernel.
class KernelScheduler {
 public:
  KernelScheduler(Lowered& lowered, const Pipeline& pipeline, bool verifies)
      : lowered_(lowered), pipeline_(pipeline), verifies_(verifies) {}

  /// `layouts` has the strides of the node's operands and of its result.
  instr::Launch schedule(const graph::Node& fused, std::vector<ops::StridedView> layouts) {
    check_stop();
    const loops::Group group(*fused.regions().front(), std::move(layouts), pipeline_.target->processor());
    instr::Launch launch{
        .fused = &fused,
        .arguments = fused.operands().size(),
        .description = join(ops::operators_in(fused), " + ") + graph::describe(fused.origins)};
    loops::for_each_variant(group, [&](const loops::Group& variant, const Dim& condition) {
      add_variant(launch, variant, condition);
    });
    lowered_.typical_kernels[&fused] = launch.typical_kernel();
    return launch;
  }

 private:
  /// Schedules one variant of a launch's group, and appends it to the launch.
  void add_variant(instr::Launch& launch, const loops::Group& group, const Dim& condition) {
    const graph::Function& function = lowered_.function;
    const loops::Kernel kernel = pipeline_.schedule(group);
    instr::KernelVariant variant{.condition = condition,
                                 .kernel = intern(kernel.function),
                                 .tasks = kernel.tasks,
                                 .threads_per_task = kernel.function.threads};
    for (const std::string& failure : kernel.function.failures)
      variant.failures.push_back({launch.description + ": " + failure});
    for (const auto& [status, use] : kernel.index_checks) {
      // Statuses count from 1, since 0 means success.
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

  /// Returns the number of the kernel that has this text, adding it if it is new.
  std::size_t intern(const kernel::Function& kernel) {
    std::vector<cpu::Routine>& kernels = lowered_.routines.kernels;
    const auto [entry, is_new] = kernels_by_text_.try_emplace(to_string(kernel), kernels.size());
    if (is_new) {
      if (verifies_) verify(kernel);
      kernels.push_back({cpu::kernel_name(entry->second), cpu::Routine::Role::kernel, kernel});
    }
    return entry->second;
  }

  Lowered& lowered_;
  const Pipeline& pipeline_;
  bool verifies_;
  std::unordered_map<std::string, std::size_t> kernels_by_text_;
};

}  // namespace

Lowered::Lowered(graph::Function source, const Options& options, const Pipeline& pipeline,
                 const Lowered* first)
    : function(std::move(source)) {
  const CallSignature call(function);
  pipeline.transform(function, Stage::fused, options);
  pipeline.target->check_supported(function);
  signature = call.signature(function);

  options.report("scheduling");
  KernelScheduler scheduler(*this, pipeline, options.verify);
  program = instr::lower(function, [&](const graph::Node& fused, std::vector<ops::StridedView> layouts) {
    return scheduler.schedule(fused, std::move(layouts));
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
