#include "driver/targets/native_code.hpp"

#include <atomic>
#include <future>

#include "runtime/system/thread_count.hpp"
#include "support/stopping.hpp"

namespace ingot::driver {

std::vector<std::string> emit_in_parallel(std::span<const cpu::Routine> routines,
                                          const cpu::Target& processor, cpu::Format format,
                                          const Options& options) {
  std::vector<std::string> results(routines.size());
  std::atomic<std::int64_t> taken = 0;
  const std::int64_t total = std::ssize(routines);
  const auto work = [&](bool reports) {
    // The work starts from the end, because the entry point is last and may take the longest.
    for (std::int64_t done = taken++; done < total; done = taken++) {
      check_stop();
      if (reports) options.report("generating code", done, total);
      results[total - 1 - done] = cpu::emit(routines[total - 1 - done], processor, format);
    }
  };
  std::vector<std::future<void>> helpers;
  for (std::int64_t i = 1; i < std::min(runtime::choose_thread_count(std::nullopt), total); ++i) {
    helpers.push_back(std::async(std::launch::async, work, false));
  }
  try {
    work(true);
  } catch (...) {
    taken = total;  // The other threads stop after their current routines.
    throw;
  }
  for (std::future<void>& helper : helpers) helper.get();
  return results;
}

ModuleCode link_module(std::span<const cpu::Routine> routines, const cpu::Target& processor,
                       const Options& options) {
  return {
      {std::string(to_string(processor.architecture)), processor.features},
      cpu::link(emit_in_parallel(routines, processor, cpu::Format::object, options), processor, "model.so")};
}

std::string list_native_code(std::span<const cpu::Routine> routines, const cpu::Target& processor,
                             Listing listing, const Options& options) {
  const cpu::Format format = listing == Listing::llvm ? cpu::Format::llvm : cpu::Format::assembly;
  return join(emit_in_parallel(routines, processor, format, options), "\n");
}

}  // namespace ingot::driver
