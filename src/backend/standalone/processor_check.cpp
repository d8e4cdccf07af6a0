// Generates the C code that checks at run time whether the CPU has the features that a library needs.
#include "backend/standalone/texts.hpp"
#include "runtime/system/cpu_features.hpp"
#include "support/containers.hpp"
#include "support/error.hpp"

namespace ingot::standalone {
namespace {

/// Returns a C condition that tests for the feature `name` by calling a function in templates/header.h.in.
std::string test_for(cpu::Architecture architecture, const std::string& name) {
  const auto features = runtime::known_features(to_string(architecture));
  const auto feature = std::ranges::find(features, name, &runtime::CpuFeature::name);
  invariant(feature != features.end(), "a target has a CPU feature that cannot be detected");
  if (const auto* hwcap = std::get_if<runtime::HwcapTest>(&feature->test))
    return fmt::format("ingot_has_hwcap({}, {})", hwcap->entry, hwcap->bit);
  const auto [leaf, subleaf, word, bit, state] = std::get<runtime::CpuidTest>(feature->test);
  return fmt::format("ingot_has_cpuid({:#x}, {}, {}, {}, {:#x})", leaf, subleaf, word, bit, state);
}

}  // namespace

std::string write_processor_check(const cpu::Target& target) {
  // A WebAssembly engine refuses a module that it cannot run, and firmware is built for one chip.
  if (target.architecture == cpu::Architecture::wasm32 || target.is_microcontroller()) return "";
  return join(mapped(target.features,
                     [&](const std::string& feature) {
                       return fmt::format("  if (!{}) return \"{}\";", test_for(target.architecture, feature),
                                          feature);
                     }),
              "\n");
}

}  // namespace ingot::standalone
