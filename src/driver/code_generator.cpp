#include "driver/code_generator.hpp"

#include <atomic>
#include <future>

#include "backend/cpu/host/host.hpp"
#include "backend/gpu/copy_kernel.hpp"
#include "backend/gpu/library_route.hpp"
#include "backend/gpu/schedules.hpp"
#include "backend/gpu/source.hpp"
#include "driver/index_checks.hpp"
#include "ir/ops/control.hpp"
#include "runtime/system/thread_count.hpp"
#include "support/stopping.hpp"

namespace ingot::driver {

void CodeGenerator::add(cpu::Routine routine) {
  if (options_.verify) verify(routine.function);
  routines_.push_back(std::move(routine));
}

std::size_t CodeGenerator::number_of(const kernel::Function& kernel) {
  const auto [entry, is_new] = kernels_by_text_.try_emplace(to_string(kernel), routines_.size());
  if (is_new) add({cpu::kernel_name(entry->second), cpu::Routine::Role::kernel, kernel});
  return entry->second;
}

instr::Launch CodeGenerator::add_kernel(const graph::Function& function, const graph::Node& fused,
                                        std::vector<ops::StridedView> layouts) {
  check_stop();
  const auto processor = pipeline_.device ? kernel::Processor::gpu : kernel::Processor::cpu;
  const loops::Group group(*fused.regions().front(), std::move(layouts), processor);
  const loops::Kernel kernel = pipeline_.schedule(group);
  const std::string description = join(ops::operators_in(fused), " + ") + graph::describe(fused.origins);
  instr::Launch launch{.fused = &fused,
                       .kernel = kernels_by_node_[&fused] = number_of(kernel.function),
                       .symbols = kernel.symbols,
                       .tasks = kernel.tasks,
                       .workers = pipeline_.device ? gpu::count_workers(kernel) : instr::workers(),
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
  if (pipeline_.device)
    launch.contraction =
        gpu::describe_contraction(group, kernel, *pipeline_.device,
                                  [&](const kernel::Function& assistant) { return number_of(assistant); });
  return launch;
}

void CodeGenerator::add_entry(const instr::Program& program) {
  for (cpu::Routine& routine : cpu::lower_to_host_code(program)) add(std::move(routine));
}

std::vector<std::string> CodeGenerator::emit(std::span<const cpu::Routine> routines,
                                             cpu::Format format) const {
  std::vector<std::string> results(routines.size());
  std::atomic<std::int64_t> taken = 0;
  const std::int64_t total = std::ssize(routines);
  const auto work = [&](bool reports) {
    // From the end, because the entry point is last and may take the longest.
    for (std::int64_t done = taken++; done < total; done = taken++) {
      check_stop();
      if (reports && options_.progress) options_.progress("generating code", done, total);
      results[total - 1 - done] = cpu::emit(routines[total - 1 - done], pipeline_.target, format);
    }
  };
  std::vector<std::future<void>> helpers;
  for (std::int64_t i = 1; i < std::min(runtime::choose_thread_count(std::nullopt), total); ++i) {
    helpers.push_back(std::async(std::launch::async, work, false));
  }
  try {
    work(true);
  } catch (...) {
    taken = total;  // the helpers end after their current routines
    throw;
  }
  for (std::future<void>& helper : helpers) helper.get();
  return results;
}

std::string CodeGenerator::device_source() const {
  std::string source = gpu::source_prelude(pipeline_.device.value());
  for (const cpu::Routine& kernel : std::span(routines_).first(device_kernels()))
    source += "\n" + gpu::to_source(kernel.name, kernel.function);
  if (pipeline_.device->language == gpu::Target::Language::cuda) source += gpu::cuda_copy_kernel;
  return source;
}

}  // namespace ingot::driver
