#include "backend/cpu/llvm/machine.hpp"

#include <llvm-c/Target.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <array>
#include <mutex>

#include "backend/cpu/llvm.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

struct Platform {
  const char* triple;
  /// The baseline processor, with only the features that the whole architecture has.
  const char* processor;
  const char* abi;
  LLVMRelocMode relocation;
  /// Changes to LLVM's tuning for that processor.
  const char* tuning = "";
};

/// The platforms, in the order of `Architecture`.
constexpr std::array<Platform, 5> platforms{{
    {"x86_64-unknown-linux-gnu", "x86-64", "", LLVMRelocPIC},
    {"aarch64-unknown-linux-gnu", "generic", "", LLVMRelocPIC},
    {"riscv64-unknown-linux-gnu", "generic-rv64", "lp64d", LLVMRelocPIC},
    {"wasm32-unknown-unknown", "generic", "", LLVMRelocStatic},
    {"thumbv7em-unknown-none-eabihf", "cortex-m4", "", LLVMRelocStatic, "-slowfpvfmx"},
}};

const Platform& platform_of(Architecture architecture) {
  return platforms.at(static_cast<std::size_t>(architecture));
}

#define INGOT_START(NAME)             \
  LLVMInitialize##NAME##TargetInfo(); \
  LLVMInitialize##NAME##Target();     \
  LLVMInitialize##NAME##TargetMC();   \
  LLVMInitialize##NAME##AsmPrinter()

LLVMTargetRef llvm_target(const Platform& platform) {
  static std::once_flag once;
  std::call_once(once, [] {
    INGOT_START(X86);
    INGOT_START(AArch64);
    INGOT_START(RISCV);
    INGOT_START(WebAssembly);
    INGOT_START(ARM);
  });
  LLVMTargetRef target = nullptr;
  invariant(LLVMGetTargetFromTriple(platform.triple, &target, nullptr) == 0, "LLVM lacks a target");
  return target;
}

}  // namespace

Owned<LLVMOpaqueTargetMachine> target_machine(const Target& target, LLVMCodeGenOptLevel level) {
  const Platform& platform = platform_of(target.architecture);
  const std::string features =
      join(mapped(target.features, [](const std::string& name) { return "+" + name + ","; }), "") +
      platform.tuning;
  const auto options = owned(LLVMCreateTargetMachineOptions(), LLVMDisposeTargetMachineOptions);
  LLVMTargetMachineOptionsSetCPU(options.get(), platform.processor);
  LLVMTargetMachineOptionsSetFeatures(options.get(), features.c_str());
  LLVMTargetMachineOptionsSetABI(options.get(), platform.abi);
  LLVMTargetMachineOptionsSetCodeGenOptLevel(options.get(), level);
  LLVMTargetMachineOptionsSetRelocMode(options.get(), platform.relocation);
  return owned(LLVMCreateTargetMachineWithOptions(llvm_target(platform), platform.triple, options.get()),
               LLVMDisposeTargetMachine);
}

std::string host_processor() { return llvm::sys::getHostCPUName().str(); }

std::optional<std::vector<std::string>> features_of(Architecture architecture, const std::string& processor) {
  const Platform& platform = platform_of(architecture);
  const auto describe = [&](const std::string& name) {
    const auto* target = reinterpret_cast<const llvm::Target*>(llvm_target(platform));
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        target->createMCSubtargetInfo(llvm::Triple(platform.triple), name, ""));
  };
  if (!describe(platform.processor)->isCPUStringValid(processor)) return std::nullopt;
  return mapped(describe(processor)->getEnabledProcessorFeatures(),
                [](const llvm::SubtargetFeatureKV& feature) { return std::string(feature.Key); });
}

}  // namespace ingot::cpu
