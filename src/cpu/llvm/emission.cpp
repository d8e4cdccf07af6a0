// Optimises and emits a routine. Kernel IR has already chosen the vectors, unrolled the tiles and hoisted the
// invariants, so a few scalar clean-ups take the place of LLVM's -O2, which would take several times as long.
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <memory>
#include <mutex>

#include "cpu/llvm/translation.hpp"
#include "support/containers.hpp"

namespace ingot::cpu {
namespace {

constexpr const char* triple = "x86_64-unknown-linux-gnu";

constexpr const char* kernel_passes =
    "function(mem2reg,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce)";
constexpr const char* entry_passes = "function(mem2reg,early-cse,simplifycfg)";

template <class Handle>
auto owned(Handle* handle, void (*dispose)(Handle*)) {
  return std::unique_ptr<Handle, void (*)(Handle*)>(handle, dispose);
}

[[noreturn]] void llvm_failed(char* message) {
  broken(fmt::format("LLVM says: {}", owned(message, LLVMDisposeMessage).get()));
}

auto target_machine(const Target& target) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  const std::string features =
      join(mapped(target.features, [](const std::string& name) { return "+" + name; }), ",");
  return owned(LLVMCreateTargetMachine(LLVMGetTargetFromName("x86-64"), triple, "x86-64", features.c_str(),
                                       LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall),
               LLVMDisposeTargetMachine);
}

/// Loop strength reduction rebuilds addresses from their formulas, and would put a division by a run-time
/// value back in the innermost loop. It cannot see through a `freeze`.
void pin_divisions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (!instruction.isIntDivRem() || llvm::isa<llvm::Constant>(instruction.getOperand(1))) continue;
    auto* const frozen = new llvm::FreezeInst(&instruction, "", std::next(instruction.getIterator()));
    instruction.replaceAllUsesWith(frozen);
    frozen->setOperand(0, &instruction);
  }
}

/// LLVM 22 turns a masked store of one lane into a scalar store, and forgets a truncation that it has folded
/// into it. So that is done here first.
void unmask_single_lanes(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
    const auto* mask = llvm::dyn_cast<llvm::Constant>(call->getArgOperand(2));
    std::vector<unsigned> active;
    for (unsigned lane = 0; mask != nullptr && mask->getAggregateElement(lane) != nullptr; ++lane) {
      if (mask->getAggregateElement(lane)->isOneValue()) active.push_back(lane);
    }
    if (active.size() != 1) continue;
    llvm::IRBuilder<> ir(&instruction);
    llvm::Value* const element = ir.CreateExtractElement(call->getArgOperand(0), active.front());
    ir.CreateAlignedStore(element,
                          ir.CreateConstGEP1_32(element->getType(), call->getArgOperand(1), active.front()),
                          llvm::Align(1));
    instruction.eraseFromParent();
  }
}

}  // namespace

std::string emit(const Routine& routine, const Target& target, Format format) {
  const auto machine = target_machine(target);
  const auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  const auto module =
      owned(LLVMModuleCreateWithNameInContext(routine.name.c_str(), context.get()), LLVMDisposeModule);
  LLVMSetTarget(module.get(), triple);
  LLVMSetModuleDataLayout(module.get(),
                          owned(LLVMCreateTargetDataLayout(machine.get()), LLVMDisposeTargetData).get());

  llvm::Function& function = translate(routine, target, *llvm::unwrap(module.get()));
  const std::string vector_bits = std::to_string(8 * target.vector_bytes);
  function.addFnAttr("tune-cpu", target.tuning);
  function.addFnAttr("prefer-vector-width", vector_bits);
  function.addFnAttr("min-legal-vector-width", vector_bits);
  function.addFnAttr("no-builtins");
  function.setDoesNotThrow();

  char* message = nullptr;
  if (LLVMVerifyModule(module.get(), LLVMReturnStatusAction, &message) != 0) llvm_failed(message);
  LLVMDisposeMessage(message);
  const auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  const char* const passes = routine.role == Routine::Role::kernel ? kernel_passes : entry_passes;
  invariant(LLVMRunPasses(module.get(), passes, machine.get(), options.get()) == nullptr,
            "LLVM lacks a pass");
  pin_divisions(function);
  unmask_single_lanes(function);
  if (format == Format::llvm) return owned(LLVMPrintModuleToString(module.get()), LLVMDisposeMessage).get();

  LLVMMemoryBufferRef output = nullptr;
  const LLVMCodeGenFileType kind = format == Format::object ? LLVMObjectFile : LLVMAssemblyFile;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module.get(), kind, &message, &output) != 0)
    llvm_failed(message);
  const auto buffer = owned(output, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(buffer.get()), LLVMGetBufferSize(buffer.get())};
}

std::string host_processor() { return llvm::sys::getHostCPUName().str(); }

bool is_processor(const std::string& name) {
  return llvm::X86::parseArchX86(name, true) != llvm::X86::CK_None;
}

}  // namespace ingot::cpu
