#include "backend/standalone/processor_check.hpp"

#include <map>

#include "runtime/system/cpu_features.hpp"
#include "support/containers.hpp"
#include "support/error.hpp"

namespace ingot::standalone {
namespace {

/// A bit of a word in Linux's auxiliary vector.
struct HardwareCapability {
  int word;
  int bit;
};

constexpr int at_hwcap = 16;
constexpr int at_hwcap2 = 26;

HardwareCapability capability_of(cpu::Architecture architecture, const std::string& feature) {
  if (architecture == cpu::Architecture::riscv64) {
    invariant(feature.size() == 1, "Linux reports only RISC-V's extensions of one letter");
    return {at_hwcap, feature.front() - 'a'};
  }
  static const std::map<std::string, HardwareCapability> of_aarch64{{"neon", {at_hwcap, 1}},
                                                                    {"dotprod", {at_hwcap, 20}},
                                                                    {"i8mm", {at_hwcap2, 13}},
                                                                    {"bf16", {at_hwcap2, 14}}};
  return of_aarch64.at(feature);
}

/// Returns a C condition that tests for `feature` by calling a function in templates/header.h.in.
std::string test_for(cpu::Architecture architecture, const std::string& feature) {
  if (architecture == cpu::Architecture::x86_64) {
    const auto [leaf, subleaf, word, bit, state] = runtime::cpuid_test_for(feature);
    return fmt::format("ingot_has_cpuid({:#x}, {}, {}, {}, {:#x})", leaf, subleaf, word, bit, state);
  }
  const auto [word, bit] = capability_of(architecture, feature);
  return fmt::format("ingot_has_hwcap({}, {})", word, bit);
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
