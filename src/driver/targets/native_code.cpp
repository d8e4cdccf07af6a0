#include "driver/targets/native_code.hpp"

#include "runtime/system/parallel.hpp"
#include "support/stopping.hpp"

namespace ingot::driver {

std::vector<std::string> emit_in_parallel(std::span<const cpu::Routine> routines,
                                          const cpu::Target& processor, cpu::Format format,
                                          const Options& options) {
  std::vector<std::string> results(routines.size());
  const std::int64_t total = std::ssize(routines);
  runtime::for_each_in_parallel(total, total, [&](std::int64_t done, bool is_caller) {
    check_stop();
    if (is_caller) options.report("generating code", done, total);
    // The work starts from the end, because the entry point is last and may take the longest.
    results[total - 1 - done] = cpu::emit(routines[total - 1 - done], processor, format);
  });
  return results;
}

ModuleCode link_module(std::span<const cpu::Routine> routines, const cpu::Target& processor,
                       const Options& options) {
  return {
      {std::string(to_string(processor.architecture)), processor.features},
      cpu::link(emit_in_parallel(routines, processor, cpu::Format::object, options), processor, "model.so")};
}

std::string list_native_code(std::span<const cpu::Routine> routines, const cpu::Target& processor,
                             Stage stage, const Options& options) {
  const cpu::Format format = stage == Stage::llvm ? cpu::Format::llvm : cpu::Format::assembly;
  return join(emit_in_parallel(routines, processor, format, options), "\n");
}

}  // namespace ingot::driver
